"""A simulated land and sky, and the light that a satellite would get from them."""

from dataclasses import dataclass

import numpy as np

from geomir.readers import angles
from geomir.readers.modis.products import WAVELENGTHS_NM
from geomir.simulate.orbit import Swath
from geomir.simulate.texture import Fields

# Surface reflectance in MODIS bands 1 to 7: red, near infrared, blue, green, then shortwave.
_COVERS = {
    "forest": (0.025, 0.30, 0.015, 0.045, 0.29, 0.15, 0.05),
    "crops": (0.060, 0.40, 0.032, 0.080, 0.37, 0.25, 0.12),
    "soil": (0.170, 0.25, 0.085, 0.125, 0.31, 0.35, 0.29),
    "town": (0.130, 0.19, 0.100, 0.120, 0.20, 0.20, 0.17),
}
_WATER = (0.012, 0.005, 0.025, 0.025, 0.002, 0.002, 0.001)
_CLOUD = (0.75, 0.76, 0.74, 0.74, 0.66, 0.48, 0.32)
_NOISE = 0.002


@dataclass(frozen=True)
class World(Fields):
    """Fixed land around a place, under air and clouds that are new each day."""

    def aod(self, day: int, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        """Give the optical depth at 550 nm: log-normal, in plumes some 100 km across."""
        return 0.22 * np.exp(0.7 * self.field((day, 0), 45, lon, lat))

    def angstrom(self, day: int, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        return 1.3 + 0.2 * self.field((day, 1), 90, lon, lat)

    def clouds(self, day: int, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the share of each pixel's light that comes from cloud, and where the mask sees it.

        It sees the decks, but not their thin edges, nor fields of cumulus smaller than a pixel.
        """
        deck = self.field((day, 2), 14, lon, lat) + 0.35 * self.field((day, 3), 2, lon, lat)
        deck = np.clip(deck - 1.2, 0, 1)
        puffs = self.field((day, 4), 1, lon, lat) + 0.7 * self.field((day, 5), 25, lon, lat)
        puffs = np.clip(0.2 * (puffs - 0.9), 0, 0.35)
        return np.maximum(deck, puffs), deck > 0.25

    def surface(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        """Give ``(..., band)`` reflectance: a mosaic of covers, each a little unlike the next."""
        favour = [
            self.field((-1, n), 35, lon, lat) + 1.2 * self.field((-2, n), 1.5, lon, lat)
            for n in range(len(_COVERS))
        ]
        shares = np.exp(2 * (np.stack(favour, axis=-1) + np.array([0.3, 0.6, 0, -1])))
        land = shares / shares.sum(axis=-1, keepdims=True) @ np.array(list(_COVERS.values()))
        land *= np.exp(0.12 * self.field((-3, 0), 3, lon, lat))[..., None]
        land[..., [0, 2, 3]] *= np.exp(0.08 * self.field((-3, 1), 8, lon, lat))[..., None]
        return np.where(self.field((-3, 2), 9, lon, lat)[..., None] > 2.1, _WATER, land)

    def reflectance(self, day: int, swath: Swath) -> np.ndarray:
        """Give ``(row, column, band)`` reflectance above the air, by single scattering."""
        lon, lat = swath.lon, swath.lat
        microns = np.array(list(WAVELENGTHS_NM.values())) / 1000
        geometry = angles.angle_features(swath.sza, swath.saa, swath.vza, swath.vaa)
        sun, view, turn = (
            np.cos(np.radians(geometry[name]))[..., None] for name in ("sza", "vza", "scattering")
        )
        sun = np.maximum(sun, 0.05)
        molecules = 0.00877 * microns**-4.05
        slope = self.angstrom(day, lon, lat)[..., None]
        aerosol = self.aod(day, lon, lat)[..., None] * (microns / 0.55) ** -slope
        # Rayleigh's phase function, and Henyey and Greenstein's with an albedo of 0.93.
        scattered = molecules * 0.75 * (1 + turn**2)
        scattered += aerosol * 0.93 * (1 - 0.5**2) / (1 + 0.5**2 - turn) ** 1.5
        lost, air_mass = 0.5 * molecules + 0.2 * aerosol, 1 / sun + 1 / view
        path = scattered / (4 * sun * view) * -np.expm1(-lost * air_mass) / (lost * air_mass)
        ground = self.surface(lon, lat)
        clear = path + np.exp(-lost * air_mass) * ground / (1 - ground * lost / (1 + lost))
        cloud = self.clouds(day, lon, lat)[0][..., None]
        noise = np.random.default_rng([self.seed, day]).normal(0, _NOISE, clear.shape)
        return clear * (1 - cloud) + cloud * np.array(_CLOUD) + noise
