"""90% conformal intervals, whose width follows what is known of a bag."""

from dataclasses import dataclass

import numpy as np

from geomir.models.scaling import Standard

COVERAGE = 0.9
FEWEST_BAGS = 9
"""With fewer, even the largest error is exceeded more than one time in ten."""

_FOLDS = 5
_RIDGES = np.inf, 10, 1, 0.1, 0.01
"""For each bag. The first gives every bag the same width."""
_NARROWEST = 0.4
"""Of the mean root error."""


def clues(predictions: np.ndarray, counts: np.ndarray, profiles: np.ndarray) -> np.ndarray:
    """Gather what may tell a large error from a small one."""
    return np.column_stack([predictions, np.log(counts), profiles])


@dataclass(frozen=True)
class Interval:
    """A ridge regression of the root of the error, and the factor that makes it cover."""

    centre: np.ndarray
    factor: np.ndarray
    offsets: np.ndarray
    slopes: np.ndarray
    typical: np.ndarray
    multiple: np.ndarray

    @classmethod
    def fit(cls, clues: np.ndarray, errors: np.ndarray, groups: np.ndarray) -> "Interval":
        """Calibrate on held-out errors. Each one's width comes from groups other than its own."""
        standard, roots = Standard.fit(clues), np.sqrt(np.abs(errors))
        # The profiles are long, and mostly say nothing, so they are held back harder.
        factor = standard.factor / np.where(np.arange(clues.shape[1]) < 2, 1, 3)
        # Predictions that hardly vary show only which labels were held out of them.
        factor[0] = min(factor[0], 1 / (np.sqrt(np.mean(errors**2)) or 1))
        inputs, typical = _inputs(standard.centre, factor, clues), roots.mean(keepdims=True)
        offsets = inputs.mean(axis=0)
        inputs -= offsets
        group = np.unique(groups, return_inverse=True)[1]
        guesses = np.zeros((len(_RIDGES), len(errors)))
        for held in (group % _FOLDS == fold for fold in range(_FOLDS)):
            if held.any() and not held.all():
                guesses[:, held] = _slopes(inputs[~held], roots[~held]) @ inputs[held].T
        best = ((typical + guesses - roots) ** 2).mean(axis=1).argmin()
        scores = np.abs(errors) / np.maximum(_width(guesses[best], typical), 1e-300)
        level = min(1, COVERAGE * (1 + 1 / _independent(scores, group)))
        multiple = np.quantile(scores, [level], method="inverted_cdf")
        slopes = _slopes(inputs, roots)[best]
        return cls(standard.centre, factor, offsets, slopes, typical, multiple)

    def half_width(self, clues: np.ndarray) -> np.ndarray:
        inputs = _inputs(self.centre, self.factor, clues) - self.offsets
        return self.multiple * _width(inputs @ self.slopes, self.typical)


def _inputs(centre: np.ndarray, factor: np.ndarray, clues: np.ndarray) -> np.ndarray:
    scaled = Standard(centre, factor)(clues)
    return np.column_stack([scaled, scaled[:, 0] ** 2 / 2])


def _width(guesses: np.ndarray, typical: np.ndarray) -> np.ndarray:
    return np.maximum(typical + guesses, _NARROWEST * typical) ** 2


def _slopes(inputs: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """Fit with each of the ridges."""
    values, vectors = np.linalg.eigh(inputs.T @ inputs / len(inputs))
    along = (roots - roots.mean()) @ inputs @ vectors / len(inputs)
    return along / (np.array(_RIDGES)[:, None] + np.maximum(values, 0)) @ vectors.T


def _independent(scores: np.ndarray, group: np.ndarray) -> float:
    """Count what the bags are worth, given that those of one group tend to miss together."""
    misses = scores > np.quantile(scores, COVERAGE)
    between = (np.bincount(group, misses - misses.mean()) ** 2).sum()
    worth = len(scores) ** 2 * misses.var() / between if between > 1e-9 else len(scores)
    return float(np.clip(worth, group.max() + 1, len(scores)))
