"""Smooth random fields that can be looked up anywhere on the ground."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from geomir import sphere

_SIDE = 512
_SMOOTHING = 4


@dataclass(frozen=True)
class Fields:
    """As many independent fields as are asked for, around one place."""

    lon: float = -93.5
    lat: float = 42.0
    seed: int = 0

    def field(
        self, which: tuple[int, int], scale_km: float, lon: np.ndarray, lat: np.ndarray
    ) -> np.ndarray:
        """Give noise of unit variance: a random piece of one texture, turned and scaled."""
        row, col, turn = np.random.default_rng([self.seed, which[0] + 9, which[1]]).random(3)
        east = sphere.wrap(lon - self.lon) * np.cos(np.radians(self.lat))
        at = (east + 1j * (lat - self.lat)) * sphere.METRES_PER_DEGREE / 1000
        at = at * np.exp(2j * np.pi * turn) * _SMOOTHING / scale_km + (row + 1j * col) * _SIDE
        return ndimage.map_coordinates(self._texture, [at.real, at.imag], order=1, mode="grid-wrap")

    @cached_property
    def _texture(self) -> np.ndarray:
        white = np.random.default_rng(self.seed).normal(size=(_SIDE, _SIDE))
        smooth = ndimage.gaussian_filter(white, _SMOOTHING, mode="wrap")
        return (smooth - smooth.mean()) / smooth.std()
