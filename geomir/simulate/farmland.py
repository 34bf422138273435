"""Simulated farmland: corn among other green things, and how each looks through a season."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from geomir.simulate.texture import Fields


class Cover(NamedTuple):
    code: int
    """As in the Cropland Data Layer."""
    greens: float
    """The day of the year on which it is half green."""
    browns: float
    peak: float
    """The share of the ground that its leaves cover."""


CORN = Cover(1, 165, 262, 0.70)
COVERS = (CORN, Cover(5, 186, 258, 0.75), Cover(176, 115, 295, 0.55), Cover(141, 130, 288, 0.80))

_LEAF, _SOIL = np.array([0.025, 0.50]), np.array([0.14, 0.21])


@dataclass(frozen=True)
class Farmland(Fields):
    """Only the corn tells of the yield. The rest has good and bad years of its own."""

    def cover(self, year: int, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        """Give a position in `COVERS`. Corn and soybeans swap their fields each year."""
        wild = self.field((0, 0), 0.4, lon, lat) + 0.7 * self.field((0, 1), 9, lon, lat)
        crop = (self.field((0, 2), 0.35, lon, lat) > 0) ^ bool(year % 2)
        return np.where(wild < 0, crop, 2 + (self.field((0, 3), 1.2, lon, lat) > 0))

    def vigour(self, year: int, cover: int, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        weather = np.random.default_rng([self.seed, year, cover]).normal(0, 0.3)
        return weather + self.field((year, cover), 9, lon, lat)

    def corn_yield(self, year: int, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        """Give bushels an acre."""
        return 175 + 22 * self.vigour(year, 0, lon, lat)

    def reflectance(
        self, year: int, days: np.ndarray, lon: np.ndarray, lat: np.ndarray
    ) -> np.ndarray:
        """Give ``(day, row, column, band)`` in red and near infrared, under a clear sky."""
        cover = self.cover(year, lon, lat)
        vigour = np.choose(cover, [self.vigour(year, n, lon, lat) for n in range(len(COVERS))])
        _, greens, browns, peak = np.moveaxis(np.array(COVERS)[cover], -1, 0)
        late = 3 * self.field((year, 8), 12, lon, lat) + 2 * self.field((year, 9), 0.4, lon, lat)
        day = days[:, None, None] - late
        season = expit((day - greens) / 7) - expit((day - browns) / 8)
        leaves = np.clip(season * (peak + 0.08 * vigour), 0, 1)[..., None]
        soil = _SOIL * np.exp(0.1 * self.field((0, 4), 2, lon, lat))[..., None]
        return leaves * _LEAF + (1 - leaves) * soil
