"""Making features fit for a network: filled in, standardised, and with the bag's moments."""

from dataclasses import dataclass

import numpy as np

from geomir import ragged
from geomir.bags import Bags

_FARTHEST = 100.0
"""Standard deviations. An undeclared fill value then gives a poor prediction, never NaN."""


@dataclass(frozen=True)
class Standard:
    """A shift and a scale for each column. A column that never varied becomes zero."""

    centre: np.ndarray
    factor: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "Standard":
        everything = np.array([len(values)])
        centre = np.nan_to_num(ragged.means(values, everything)[0])
        spread = np.nan_to_num(np.sqrt(ragged.means((values - centre) ** 2, everything)[0]))
        varies = spread > 1e-7 * np.abs(centre)
        return cls(centre, varies / np.where(varies, spread, 1))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            scaled = (values - self.centre.astype(values.dtype)) * self.factor.astype(values.dtype)
        return np.clip(scaled, -_FARTHEST, _FARTHEST, out=scaled)


@dataclass(frozen=True)
class Scaler:
    """Learns from training pixels alone how to prepare any bag.

    A missing value takes its own bag's mean, or failing that the training mean, and a feature that
    was ever missing in training gains a column that says so.
    """

    pixels: Standard
    gappy: np.ndarray
    moments: Standard

    @classmethod
    def of(cls, bags: Bags, moments: int = 0) -> "Scaler":
        some = bags.sample()
        return cls.fit(some.features[:], some.counts, moments)

    @classmethod
    def fit(cls, features: np.ndarray, counts: np.ndarray, moments: int = 0) -> "Scaler":
        pixels, missing = Standard.fit(features), np.isnan(features)
        gappy = np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0))
        raw = _raw_moments(
            _filled(pixels(features), counts) if moments else features, counts, moments
        )
        return cls(pixels, gappy, Standard.fit(raw))

    def __call__(self, features: np.ndarray, counts: np.ndarray) -> np.ndarray:
        filled = _filled(self.pixels(features), counts)
        moments = self.moments(_raw_moments(filled, counts, self.order))
        parts = filled, np.isnan(features[:, self.gappy]), np.repeat(moments, counts, axis=0)
        return np.concatenate(parts, axis=1, dtype=np.float32)

    @property
    def order(self) -> int:
        return len(self.moments.centre) // len(self.pixels.centre)

    def arrays(self) -> dict[str, np.ndarray]:
        parts = {"pixels": self.pixels, "moments": self.moments}
        named = {f"{p}.{k}": v for p, part in parts.items() for k, v in vars(part).items()}
        return named | {"gappy": self.gappy}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Scaler":
        pixels, moments = (
            Standard(arrays[f"{part}.centre"], arrays[f"{part}.factor"])
            for part in ("pixels", "moments")
        )
        return cls(pixels, arrays["gappy"], moments)


def _filled(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    for column in np.flatnonzero(np.isnan(values).any(axis=0)):
        own = values[:, column]
        means = np.repeat(np.nan_to_num(ragged.means(own, counts)), counts)
        values[:, column] = np.where(np.isnan(own), means, own)
    return values


def _raw_moments(values: np.ndarray, counts: np.ndarray, order: int) -> np.ndarray:
    """Give each bag's mean of x, of x², and so on up to `order`, for every feature."""
    moments = [ragged.means(values.astype(float) ** k, counts) for k in range(1, order + 1)]
    return np.concatenate([np.empty((len(counts), 0)), *moments], axis=1)
