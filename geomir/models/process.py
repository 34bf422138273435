"""A Gaussian process over a vector for each bag, over where and when bags lie, or over both."""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize
from scipy.spatial.distance import cdist

from geomir import sphere
from geomir.bags import Bags, ragged
from geomir.errors import MismatchError
from geomir.models.statistics import squared_distances

EXACT_BAGS = 4000

_TUNING_BAGS = 1000
_TUNING_STEPS = 20
_RELEVANCE_PRIOR = 8.0
"""The precision of each feature's log relevance. It lets one differ by about 40% from the rest."""
_VAGUE_PRIOR = 0.05
_LEAST_NOISE = 1e-4
_JITTER = 1e-6
_BAGS_AT_ONCE = 512


class Inputs(NamedTuple):
    vectors: np.ndarray
    """``(bag, feature)``, with no features if only position counts."""
    places: np.ndarray
    """Unit vectors and the year, as ``(bag, 4)``, or no columns if position does not count."""

    @classmethod
    def of(cls, bags: Bags, vectors: np.ndarray | None, *, located: bool) -> "Inputs":
        places = nothing = np.empty((len(bags), 0))
        if located:
            if not bags.has_positions:
                raise MismatchError(
                    "The model uses location, and these bags have no longitude and latitude. "
                    "Use bags of sites or zones, or a model without location."
                )
            at = sphere.to_vectors(bags.table["bag_lon"], bags.table["bag_lat"])
            places = np.column_stack([at, bags.years])
        return cls(nothing if vectors is None else vectors.astype(float), places)

    def take(self, bags: np.ndarray | slice) -> "Inputs":
        return Inputs(self.vectors[bags], self.places[bags])

    @property
    def terms(self) -> list[str]:
        """Name the kernel's terms by their factors: x for vectors, s for space, y for the year."""
        of_vectors, of_places = (bool(own.shape[1]) for own in self)
        return (
            ["x"] * of_vectors
            + ["s", "sy", "y"] * of_places
            + ["xs", "xy"] * (of_vectors and of_places)
        )


@dataclass(frozen=True)
class Process:
    """Each factor of the kernel is exp(-distance), or for years, whether they are the same."""

    vectors: np.ndarray
    places: np.ndarray
    coefficients: np.ndarray
    mean: np.ndarray
    scales: np.ndarray
    """What each feature, and last the distance on Earth, is multiplied by."""
    amplitudes: np.ndarray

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
        scales, amplitudes, noise = _tune(
            inputs.take(some), (labels[some] - mean) / (labels.std() or 1)
        )
        coefficients, held_out = np.empty((2, len(labels)))
        parts = np.array_split(order, -(-len(order) // exact_bags))
        for part in parts:
            part = part[np.argsort(groups[part], kind="stable")]
            own = inputs.take(part)
            inverse = _inverse(_kernel(own, own, scales, amplitudes), noise)[0]
            weights, ones = inverse @ (labels[part] - mean), inverse.sum(axis=1)
            coefficients[part] = weights / len(parts)
            for _, rows in ragged.alike(ragged.runs(groups[part])[1]):
                # Leaving a group out moves the mean too.
                others = max(len(labels) - rows.shape[1], 1)
                shift = (labels[part[rows]] - mean).sum(axis=1, keepdims=True) / others
                block = inverse[rows[..., None], rows[:, None]]
                errors = np.linalg.solve(block, (weights[rows] + shift * ones[rows])[..., None])
                held_out[part[rows]] = labels[part[rows]] - errors[..., 0]
        return cls(*inputs, coefficients, mean, scales, amplitudes), held_out

    def __call__(self, inputs: Inputs) -> np.ndarray:
        known, starts = (
            Inputs(self.vectors, self.places),
            range(0, len(inputs.vectors), _BAGS_AT_ONCE),
        )
        some = (inputs.take(slice(start, start + _BAGS_AT_ONCE)) for start in starts)
        kernels = (_kernel(own, known, self.scales, self.amplitudes) for own in some)
        return self.mean + np.concatenate([own @ self.coefficients for own in kernels])


def _distances(first: Inputs, second: Inputs, scales: np.ndarray) -> dict[str, np.ndarray]:
    distances = {}
    if first.vectors.shape[1]:
        scaled = ((own.vectors - second.vectors[0]) * scales[:-1] for own in (first, second))
        distances["x"] = np.sqrt(squared_distances(*scaled))
    if first.places.shape[1]:
        distances["s"] = cdist(first.places[:, :3], second.places[:, :3]) * scales[-1]
    return distances


def _terms(
    first: Inputs, second: Inputs, distances: dict[str, np.ndarray], amplitudes: np.ndarray
) -> dict[str, np.ndarray]:
    factors = {key: np.exp(-own) for key, own in distances.items()}
    if "s" in factors:
        factors["y"] = first.places[:, 3:] == second.places[:, 3]
    return {
        term: reduce(np.multiply, (factors[key] for key in term), amplitude)
        for term, amplitude in zip(first.terms, amplitudes, strict=True)
    }


def _kernel(
    first: Inputs, second: Inputs, scales: np.ndarray, amplitudes: np.ndarray
) -> np.ndarray:
    starts = range(0, len(first.vectors), _BAGS_AT_ONCE)
    strips = (first.take(slice(start, start + _BAGS_AT_ONCE)) for start in starts)
    terms = (_terms(own, second, _distances(own, second, scales), amplitudes) for own in strips)
    return np.vstack([reduce(np.add, own.values()) for own in terms])


def _inverse(kernel: np.ndarray, noise: float) -> tuple[np.ndarray, float]:
    """Give the inverse with noise added, and half the logarithm of the determinant."""
    noise += _JITTER * kernel[0, 0]
    root = linalg.cholesky(kernel + noise * np.eye(len(kernel)), lower=True, check_finite=False)
    lower = linalg.lapack.dpotri(root, lower=True)[0]
    return lower + np.tril(lower, -1).T, float(np.log(root.diagonal()).sum())


def _tune(inputs: Inputs, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Find the scales, amplitudes and noise that make some standardised labels likeliest."""
    features, count = inputs.vectors.shape[1], len(inputs.terms)
    typical = [
        np.sqrt(2 * own.var(axis=0).sum()) or 1 for own in (inputs.vectors, inputs.places[:, :3])
    ]
    # The logarithms of: two overall scales, the noise, the amplitudes, each feature's relevance.
    start = np.log([0.5, 1, 0.1, *[1 / count] * count, *[1] * features])
    prior = np.repeat([_VAGUE_PRIOR, _RELEVANCE_PRIOR], [3 + count, features])

    def unpack(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        own = np.exp(logs)
        scales = np.append(own[3 + count :] * own[0] / typical[0], own[1] / typical[1])
        return scales, own[3 : 3 + count], own[2]

    def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
        scales, amplitudes, noise = unpack(logs)
        distances = _distances(inputs, inputs, scales)
        terms = _terms(inputs, inputs, distances, amplitudes)
        inverse, volume = _inverse(reduce(np.add, terms.values()), noise)
        weights = inverse @ labels
        # The loss changes by the sum of this times the change in the kernel.
        pull, gradient = (inverse - np.outer(weights, weights)) / 2, prior * (logs - start)
        gradient[2] += noise * pull.trace()
        gradient[3 : 3 + count] += [np.vdot(pull, own) for own in terms.values()]
        for key, distance in distances.items():
            pulled = pull * reduce(np.add, (own for term, own in terms.items() if key in term))
            gradient["xs".index(key)] -= np.vdot(pulled, distance)
            if key == "x":
                pulled = np.divide(pulled, distance, np.zeros_like(pulled), where=distance > 1e-5)
                scaled = inputs.vectors * scales[:-1]
                squares = pulled.sum(axis=0) @ scaled**2 - (scaled * (pulled @ scaled)).sum(axis=0)
                gradient[3 + count :] -= 2 * squares
        return weights @ labels / 2 + volume + prior @ (logs - start) ** 2 / 2, gradient

    bounds = (
        [(-4, 3), (-4, 6)] + [(np.log(_LEAST_NOISE), 1)] + [(-12, 4)] * count + [(-3, 3)] * features
    )
    options = {"maxiter": _TUNING_STEPS, "ftol": 1e-4}
    return unpack(optimize.minimize(loss, start, jac=True, bounds=bounds, options=options).x)
