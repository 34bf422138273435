"""The mean and covariance of a scene, and the two ways to whiten pixels by them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geomir.spectral.devices import Device

LOADING = 1e-4
"""The share of the mean eigenvalue that whitening adds to each, so that noise is not blown up."""
_NULL = 1e-11
"""Below this share of the largest, an eigenvalue is only the rounding of float32."""


@dataclass(frozen=True, eq=False)
class Background:
    pixels: int
    mean: np.ndarray
    scatter: np.ndarray
    """The sum of the outer products of the pixels less their mean."""

    @classmethod
    def of(cls, pixels: np.ndarray, device: Device = Device()) -> "Background":  # noqa: B008
        """Measure ``(pixel, band)``, in float64: real covariances have condition numbers of 4e8."""
        count, bands = pixels.shape
        if not count:
            return cls(0, np.zeros(bands), np.zeros((bands, bands)))
        # Sums about one of the pixels lose no digits, and are exactly zero for a constant band.
        sums, products = (device.put(np.zeros(shape), "f8") for shape in (bands, (bands, bands)))
        ones = device.put(np.ones(min(count, device.values_at_once)), "f8")
        for some in device.centred(pixels, pixels[0], "f8"):
            sums += ones[: len(some)] @ some
            products += some.T @ some
        shift = device.get(sums) / count
        scatter = device.get(products) - count * np.outer(shift, shift)
        return cls(count, pixels[0] + shift, scatter)

    def __add__(self, other: "Background") -> "Background":
        """Give the background of both sets of pixels together."""
        share, gap = other.pixels / (self.pixels + other.pixels or 1), other.mean - self.mean
        scatter = self.scatter + other.scatter + self.pixels * share * np.outer(gap, gap)
        return Background(self.pixels + other.pixels, self.mean + share * gap, scatter)

    @property
    def covariance(self) -> np.ndarray:
        return self.scatter / max(self.pixels - 1, 1)

    @cached_property
    def whitening(self) -> np.ndarray:
        """The symmetric inverse root of the loaded covariance.

        Of all whitenings it turns spectra the least, so a direction learned in one scene means
        the same in another. Principal axes do not: each scene has its own.
        """
        values, vectors = np.linalg.eigh(self.covariance)
        loaded = np.maximum(values, 0) + (LOADING * values.mean() or 1)
        return (vectors / np.sqrt(loaded)) @ vectors.T

    @cached_property
    def exact_whitening(self) -> np.ndarray:
        """An upper triangular root of the pseudo-inverse of the covariance, with no loading."""
        spread = np.sqrt(np.maximum(self.covariance.diagonal(), 0))
        scale = (spread > 0) / np.where(spread > 0, spread, 1)
        values, vectors = np.linalg.eigh(self.covariance * np.outer(scale, scale))
        real = values > _NULL * values[-1]
        root = scale[:, None] * vectors * real / np.sqrt(np.where(real, values, 1))
        return np.transpose(np.linalg.qr(root[::-1].T, mode="r"))[::-1, ::-1]

    def whiten(self, pixels: np.ndarray) -> np.ndarray:
        """Whiten spectra along the last axis."""
        return (pixels - self.mean.astype(np.float32)) @ self.whitening.astype(np.float32)

    def colour(self, directions: np.ndarray) -> np.ndarray:
        """Turn whitened directions back into differences from the mean spectrum."""
        return np.linalg.solve(self.whitening, directions.T).T
