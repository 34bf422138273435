"""The list of readers, which the commands and the catalog all go by.

A reader is a module of this package with SUFFIXES, and one or both of:

- ``find_sources(paths, reading, left_out)``, for sites, zones and maps;
- ``open_unplaced(path, reading)``, for chips and detection, where one file is one scene.

One whose files are known by their names has ``claims(path, reading)`` too, and comes first.
"""

from importlib import import_module
from types import ModuleType

_MODULES = {
    "satpy": "imagers",
    "misr": "misr",
    "modis_l1b": "modis",
    "modis_aerosol": "modis",
    "modis_land": "modis",
    "geotiff": "geotiff",
    "cube": "cubes",
    "envi": "envi",
    "matlab": "matlab",
}

DRIVERS = {name: import_module(f"{__package__}.{module}") for name, module in _MODULES.items()}
"""By what a catalog calls them."""


def readers_with(function: str) -> list[ModuleType]:
    return [reader for reader in dict.fromkeys(DRIVERS.values()) if hasattr(reader, function)]
