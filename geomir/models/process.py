"""A Gaussian process over any of: a vector for each bag, where and when it lies, its covariates."""

from dataclasses import dataclass, field

import numpy as np

from geomir import ragged
from geomir.models.covariance import Inputs, Kernel, covariance, invert, strips
from geomir.models.tuning import tune

EXACT_BAGS = 4000

_TUNING_BAGS = 1000


@dataclass(frozen=True)
class Process:
    """Each factor of the kernel is exp(-distance), or for years, whether they are the same."""

    vectors: np.ndarray
    places: np.ndarray
    coefficients: np.ndarray
    mean: np.ndarray
    scales: np.ndarray
    amplitudes: np.ndarray
    fact_scales: np.ndarray = field(default_factory=lambda: np.empty((2, 0)))
    facts: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))

    @classmethod
    def fit(
        cls, inputs: Inputs, labels: np.ndarray, groups: np.ndarray, exact_bags: int, seed: int
    ) -> tuple["Process", np.ndarray]:
        """Give the process, and each bag's prediction when its whole group is left out.

        More than `exact_bags` are dealt into parts, whose processes are averaged.
        """
        order = np.random.default_rng(seed).permutation(len(labels))
        mean = labels.mean(keepdims=True)
        some = order[:_TUNING_BAGS]
        kernel, noise = tune(inputs.take(some), (labels[some] - mean) / (labels.std() or 1))
        coefficients, held_out = np.empty((2, len(labels)))
        parts = np.array_split(order, -(-len(order) // exact_bags))
        for part in parts:
            part = part[np.argsort(groups[part], kind="stable")]
            own = inputs.take(part)
            inverse = invert(covariance(own, own, kernel), noise)[0]
            weights, ones = inverse @ (labels[part] - mean), inverse.sum(axis=1)
            coefficients[part] = weights / len(parts)
            for _, rows in ragged.alike(ragged.runs(groups[part])[1]):
                # Leaving a group out moves the mean too.
                others = max(len(labels) - rows.shape[1], 1)
                shift = (labels[part[rows]] - mean).sum(axis=1, keepdims=True) / others
                block = inverse[rows[..., None], rows[:, None]]
                errors = np.linalg.solve(block, (weights[rows] + shift * ones[rows])[..., None])
                held_out[part[rows]] = labels[part[rows]] - errors[..., 0]
        return cls(*inputs[:2], coefficients, mean, *kernel, inputs.facts), held_out

    def __call__(self, inputs: Inputs) -> np.ndarray:
        known = Inputs(self.vectors, self.places, self.facts)
        kernel = Kernel(self.scales, self.amplitudes, self.fact_scales)
        parts = (covariance(own, known, kernel) @ self.coefficients for own in strips(inputs))
        return self.mean + np.concatenate(list(parts))
