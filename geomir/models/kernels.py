"""Kernel regression on one vector a bag, tuned on places held out, in closed form."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field
from scipy import linalg

from geomir.bags import Bags, ragged
from geomir.models.base import Arrays, BagModel, Learned
from geomir.models.calibration import calibrate
from geomir.models.scaling import Scaler
from geomir.validation import inner_groups

_SHARPNESSES = 0.25, 0.5, 1, 2
"""The kernel is exp(-sharpness · distance / the mean distance)."""
_NOISES = 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3
_JITTER = 1e-6


class _Fit(NamedTuple):
    error: float
    held_out: np.ndarray
    coefficients: np.ndarray
    sharpness: float
    noise: float


@dataclass(eq=False, repr=False, kw_only=True)
class KernelModel(BagModel):
    """The mean of a Gaussian process over bags. Classes are fitted as numbers, then calibrated."""

    landmarks: Annotated[int, Field(gt=0, le=20_000)] = 1500
    """With more bags than this, the kernel is approximated through so many of them (Nyström)."""
    random_state: Annotated[int, Field(ge=0, lt=2**63)] = 0

    def _prepare(self, pixels: np.ndarray, counts: np.ndarray) -> Arrays:
        """Learn whatever `_summarise` needs."""
        return {}

    def _summarise(self, arrays: Arrays, pixels: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Give one vector for each bag of scaled pixels."""
        raise NotImplementedError

    def _distances(self, vectors: np.ndarray, others: np.ndarray) -> np.ndarray:
        return squared_distances(vectors, others)

    def _fit(self, bags: Bags) -> Learned:
        scaler = Scaler.fit(bags.features[:], bags.counts)
        pixels = scaler(bags.features[:], bags.counts)
        arrays = scaler.arrays() | self._prepare(pixels, bags.counts)
        vectors = self._summarise(arrays, pixels, bags.counts)
        chosen = np.random.default_rng(self.random_state).permutation(len(bags))[: self.landmarks]
        distances = self._distances(vectors, vectors[chosen])
        scale, mean = float(distances.mean()) or 1, bags.labels.mean()
        fits = _fits(distances / scale, chosen, bags.labels - mean, inner_groups(bags))
        best = min(fits, key=lambda fit: fit.error)
        line = calibrate(best.held_out, bags.labels) if self.classifies else np.array([1, mean])
        arrays |= {"landmarks": vectors[chosen], "coefficients": best.coefficients, "line": line}
        arrays["rate"] = np.array([best.sharpness / scale])
        return arrays, {"sharpness": best.sharpness, "noise": best.noise}

    def _predict(self, bags: Bags) -> np.ndarray:
        arrays = self.arrays_
        pixels = Scaler.from_arrays(arrays)(bags.features[:], bags.counts)
        distances = self._distances(
            self._summarise(arrays, pixels, bags.counts), arrays["landmarks"]
        )
        return np.polyval(
            arrays["line"], _kernel(arrays["rate"] * distances) @ arrays["coefficients"]
        )


def squared_distances(vectors: np.ndarray, others: np.ndarray) -> np.ndarray:
    distances = vectors @ (-2 * others.T)
    distances += np.vecdot(vectors, vectors)[:, None]
    distances += np.vecdot(others, others)
    return np.maximum(distances, 0, out=distances)


def _kernel(distances: np.ndarray) -> np.ndarray:
    return np.exp(-distances) + 1


def _fits(
    distances: np.ndarray, landmarks: np.ndarray, labels: np.ndarray, groups: np.ndarray
) -> Iterator[_Fit]:
    """Fit with each sharpness and noise. One eigendecomposition serves all the noises."""
    order = np.argsort(groups, kind="stable")
    starts, sizes = ragged.runs(groups[order])
    alike = [order[starts[sizes == size, None] + np.arange(size)] for size in np.unique(sizes)]
    for sharpness in _SHARPNESSES:
        kernel = _kernel(sharpness * distances)
        root = np.linalg.cholesky(kernel[landmarks] + _JITTER * np.eye(len(landmarks)))
        features = linalg.solve_triangular(root, kernel.T, lower=True).T
        values, vectors = np.linalg.eigh(features.T @ features)
        features = features @ vectors
        for noise in _NOISES:
            gains = 1 / (np.maximum(values, 0) + noise)
            weights = gains * (labels @ features)
            errors = labels - features @ weights
            # Leaving a group out divides its errors by I - H, where H is its own part of the hat.
            for rows in alike:
                hat = (features[rows] * gains) @ features[rows].mT
                own = np.linalg.solve(np.eye(rows.shape[1]) - hat, errors[rows, None])
                errors[rows] = own[..., 0]
            coefficients = linalg.solve_triangular(root.T, vectors @ weights)
            yield _Fit(np.mean(errors**2), labels - errors, coefficients, sharpness, noise)
