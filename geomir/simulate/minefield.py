"""Desert ground with buried mines, as an airborne long-wave infrared imager would see it.

Quartz grains reflect strongly from 8 to 9.5 µm, so undisturbed soil has a dip in emissivity there.
Digging brings up grains coated with dust, which have a shallower one. This shows that the code
works, and says nothing of how well real mines can be found.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.special import expit

from geomir.spectral.emissivity import planck

WAVELENGTHS_UM = np.linspace(7.88, 11.02, 70)
PIXEL_M = 0.15

_NOISE = 0.02
"""In W/m²/sr/µm: a signal 450 times the noise."""


def quartz(wavelength_um: np.ndarray, fineness: float) -> np.ndarray:
    """Give the emissivity of quartz sand, from coarse grains at 0 to dust at 1."""
    band = expit((wavelength_um - 8.07) / 0.07) * expit((9.42 - wavelength_um) / 0.07)
    lobes = band * (1 - _bump(wavelength_um, 8.62, 0.06) * 0.3) * (1 + 0.2 * (wavelength_um - 8.7))
    tail = 0.09 * expit((wavelength_um - 9.42) / 0.07) * np.exp((9.42 - wavelength_um) / 0.7)
    # Dust lets light in, and scatters it back, near 11 µm.
    dust = 0.13 * _bump(wavelength_um, 11.0, 0.75)
    return 0.96 - (0.54 - 0.36 * fineness) * lobes - (1 - 0.5 * fineness) * tail - fineness * dust


def _bump(wavelength_um: np.ndarray, centre: float, width: float) -> np.ndarray:
    return np.exp(-0.5 * ((wavelength_um - centre) / width) ** 2)


_MATERIALS = {
    "loam": 0.968 - 0.03 * _bump(WAVELENGTHS_UM, 8.1, 0.3),
    "sand": quartz(WAVELENGTHS_UM, 0),
    "dust": quartz(WAVELENGTHS_UM, 1),
    "clay": 0.97 - 0.12 * _bump(WAVELENGTHS_UM, 9.6, 0.35),
    "bush": np.full(len(WAVELENGTHS_UM), 0.98),
}


class Flight(NamedTuple):
    radiance: np.ndarray
    """``(row, column, band)``, in W/m²/sr/µm."""
    mines: np.ndarray
    """The row and column of the middle of each."""


@dataclass(frozen=True)
class Minefield:
    shape: tuple[int, int] = (240, 320)
    mines: int = 14
    seed: int = 0

    def flight(self, number: int) -> Flight:
        """Image a new piece of ground, at another temperature and through other air."""
        rng = np.random.default_rng([self.seed, number])

        def field(scale: float) -> np.ndarray:
            smooth = ndimage.gaussian_filter(rng.normal(size=self.shape), scale, mode="wrap")
            return smooth / smooth.std()

        places = self._places(rng)
        mines, clutter = places[: self.mines], places[self.mines :]
        dug = sum(self._spot(at, rng.uniform(0.7, 2)) * rng.uniform(0.4, 0.85) for at in mines)
        sandy = np.clip(0.3 + 0.06 * field(25) + 0.02 * field(1), 0, 1)
        dusty = np.clip(0.15 + 0.03 * field(12) + 0.025 * field(0.7) + dug, 0, 1)
        clay = np.clip(0.15 + 0.08 * field(18), 0, 1) * (1 - sandy)
        shares = np.stack([1 - sandy - clay, sandy * (1 - dusty), sandy * dusty, clay], axis=-1)
        emissivity = shares @ np.stack(
            [_MATERIALS[own] for own in ("loam", "sand", "dust", "clay")]
        )
        leaves = expit((field(2.5) - 2.1) * 8) * (dug < 0.01)
        emissivity += leaves[..., None] * (_MATERIALS["bush"] - emissivity)
        kelvin = rng.uniform(288, 318) + 2 * field(30) + 0.6 * field(1) - 7 * leaves + 2 * dug
        # Stones and litter, each with a feature of its own, are what RX finds first.
        for at in clutter:
            cover = self._spot(at, rng.uniform(0.6, 1.8)) * rng.uniform(0.3, 1)
            dip = rng.uniform(0.04, 0.25) * _bump(
                WAVELENGTHS_UM, rng.uniform(8, 11), rng.uniform(0.1, 0.5)
            )
            near = cover > 1e-3
            emissivity[near] += cover[near, None] * (0.96 - dip - emissivity[near])
            kelvin += cover * rng.normal(0, 4)
        radiance = _through_air(emissivity, kelvin, rng.uniform(0.6, 1.4))
        radiance += _NOISE * rng.standard_normal(radiance.shape, np.float32)
        return Flight(radiance.astype(np.float32), mines)

    def _places(self, rng: np.random.Generator) -> np.ndarray:
        """Choose places for the mines and for three times as much clutter, well apart."""
        cells = np.argwhere(np.ones([side // 20 for side in self.shape]))
        chosen = rng.permutation(cells)[: 4 * self.mines]
        return chosen * 20 + rng.integers(5, 15, chosen.shape)

    def _spot(self, at: np.ndarray, radius: float) -> np.ndarray:
        down, across = (
            _bump(np.arange(n), own, radius) for n, own in zip(self.shape, at, strict=True)
        )
        return np.outer(down, across)


def _through_air(emissivity: np.ndarray, kelvin: np.ndarray, humidity: float) -> np.ndarray:
    """Add the sky that the ground reflects, and the air below the aircraft."""
    vapour = 0.03 + 0.12 * _bump(WAVELENGTHS_UM, 7.8, 0.3) + 0.006 * np.sin(WAVELENGTHS_UM * 23)
    passed, air = np.exp(-humidity * vapour), planck(WAVELENGTHS_UM, 290)
    sky = air * (1 - passed**5) + planck(WAVELENGTHS_UM, 230) * 0.5 * _bump(
        WAVELENGTHS_UM, 9.6, 0.2
    )
    ground = emissivity * planck(WAVELENGTHS_UM, kelvin[..., None]) + (1 - emissivity) * sky
    return passed * ground + (1 - passed) * air
