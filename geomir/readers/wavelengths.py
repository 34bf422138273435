"""Finding the wavelengths of bands, and naming bands by them."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from geomir.readers.stored import Band

_NANOMETRES = {
    "nm": 1,
    "nan": 1,
    "um": 1e3,
    "µm": 1e3,
    "μm": 1e3,
    "mic": 1e3,
    "mm": 1e6,
    "mil": 1e6,
}
_NANOMETRES |= {"ang": 0.1, "cm": 1e7, "cen": 1e7, "m": 1e9, "met": 1e9}
_IN_NAME = re.compile(r"(\d+\.?\d*) ?(n(?:m|anomet)|[uµμ]m|micro[mn])", re.IGNORECASE)
_COLOURS = ("blue", "green", "red", "nir")


def nanometres(values: ArrayLike, unit: str = "") -> np.ndarray | None:
    """Convert from `unit`. Without one, numbers below 100 are micrometres."""
    numbers, unit = np.asarray(values, float).ravel(), unit.strip().lower()
    if (
        unit.startswith(("index", "ghz", "mhz"))
        or not (numbers > 0).all()
        or not np.isfinite(numbers).all()
    ):
        return None
    if unit.startswith(("wavenumber", "cm-1", "1/cm")):
        return 1e7 / numbers
    return numbers * _NANOMETRES.get(unit[:3], 1e3 if numbers.max() < 100 else 1)


def in_names(names: Sequence[str]) -> np.ndarray | None:
    """Read names like ``376.44 Nanometers``, if every band has one."""
    found = [match for name in names if (match := _IN_NAME.search(name))]
    whole = found and len(found) == len(names)
    return nanometres([float(match[1]) for match in found], found[0][2]) if whole else None


def at_wavelengths(bands: Sequence[Band], wavelengths_nm: np.ndarray | None) -> list[Band]:
    """Give bands their wavelengths, and names like ``9200nm`` unless they are named as colours."""
    if wavelengths_nm is None:
        return list(bands)
    return [
        replace(band, name=band.name if band.name.lower() in _COLOURS else name_of(nm), nm=nm)
        for band, nm in zip(bands, wavelengths_nm.tolist(), strict=True)
    ]


def name_of(wavelength_nm: float) -> str:
    return f"{round(wavelength_nm, 2):.10g}nm"
