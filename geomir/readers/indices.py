"""Vegetation indices, which any scene with the right bands offers by name."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from geomir.bags import Quantity
from geomir.errors import InputError
from geomir.readers.scene import Scene, features_of

_NEEDS = {"ndvi": ("nir", "red"), "evi": ("nir", "red", "blue")}
_WAVELENGTHS_NM = {"blue": (450, 510), "red": (620, 690), "nir": (770, 900)}
_BRIGHTEST = 2
"""No reflectance is above this, though most stored integers are."""


def offered(scene: Scene) -> tuple[Quantity, ...]:
    """List a scene's own features, and then the indices that can be worked out from them."""
    colours = _colours(scene)
    possible = [name for name, needs in _NEEDS.items() if set(needs) <= set(colours)]
    return (*features_of(scene), *(Quantity(name=name) for name in possible if name not in scene))


def feature_values(
    scene: Scene, names: Sequence[str], read: Callable[[Sequence[str]], Mapping[str, np.ndarray]]
) -> dict[str, np.ndarray]:
    """Give features by name, asking `read` once for each of the scene's own that they need."""
    derived = [name for name in names if name not in scene.variables]
    colours = _colours(scene) if derived else {}
    needed = [colours[colour] for name in derived for colour in _NEEDS[name]]
    values = dict(read(list(dict.fromkeys([*(n for n in names if n not in derived), *needed]))))
    for name in derived:
        bands = [values[colours[colour]] for colour in _NEEDS[name]]
        if name == "evi" and (bands[0] > _BRIGHTEST).sum() > (bands[0] <= _BRIGHTEST).sum():
            raise InputError(
                f"EVI needs reflectances from 0 to 1, and {scene.attrs.get('name')} has "
                f"{np.nanmax(bands[0]):g}. Give their scale, such as --scale 0.0001."
            )
        with np.errstate(divide="ignore", invalid="ignore"):
            index = _ndvi(*bands) if name == "ndvi" else _evi(*bands)
        # Beyond 1, the denominator has come near zero, as it does over snow and dark water.
        values[name] = np.where(np.abs(index) <= 1, index, np.nan)
    return values


def _ndvi(nir: Any, red: Any) -> np.ndarray:
    return (nir - red) / (nir + red)


def _evi(nir: Any, red: Any, blue: Any) -> np.ndarray:
    return 2.5 * (nir - red) / (nir + 6 * red - 7.5 * blue + 1)


def _colours(scene: Scene) -> dict[str, str]:
    colours = {}
    for name in map(str, scene.data_vars):
        nm = scene.variables[name].attrs.get("wavelength_nm", 0)
        for colour, (low, high) in _WAVELENGTHS_NM.items():
            if name.lower() == colour or low <= nm <= high:
                colours[colour] = name
    return colours
