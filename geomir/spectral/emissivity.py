"""Thermal radiance, temperature and emissivity. Radiance is in W/m²/sr/µm."""

import numpy as np

GREATEST_EMISSIVITY = 0.95
"""What Emissivity Normalisation assumes unless told otherwise, as ENVI does."""

_C1 = 1.191042972e8  # W µm⁴/m²/sr
_C2 = 14387.76877  # µm K


def planck(wavelength_um: np.ndarray | float, kelvin: np.ndarray | float) -> np.ndarray:
    """Give a black body's radiance."""
    return _C1 / wavelength_um**5 / np.expm1(_C2 / wavelength_um / kelvin)


def normalise(
    radiance: np.ndarray, wavelength_um: np.ndarray, greatest: float = GREATEST_EMISSIVITY
) -> tuple[np.ndarray, np.ndarray]:
    """Split spectra, along the last axis, into apparent emissivity and a temperature in kelvin.

    The temperature is the lowest at which no band needs an emissivity above `greatest`. The air
    is not corrected for. A spectrum with a band at or below zero has neither.
    """
    wavelength_um = wavelength_um.astype(np.result_type(radiance, np.float32))
    with np.errstate(all="ignore"):
        coldness = greatest * _C1 / wavelength_um**5 / radiance
        np.log1p(coldness, out=coldness)
        coldness *= wavelength_um / _C2
        kelvin = np.where(radiance.min(axis=-1) > 0, 1 / coldness.min(axis=-1), np.nan)
        # This is radiance / planck(), in the memory that is already in hand.
        emissivity = np.divide(_C2 / wavelength_um, kelvin[..., None], out=coldness)
        np.expm1(emissivity, out=emissivity)
        emissivity *= radiance
        emissivity *= wavelength_um**5 / _C1
    return emissivity, kelvin
