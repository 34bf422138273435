"""The arithmetic of hyperspectral cubes: ``(row, column, band)`` arrays in, and arrays out."""

from geomir.spectral.background import Background
from geomir.spectral.devices import Device
from geomir.spectral.filters import ace, matched_filter
from geomir.spectral.scanning import Cube, Scanner

__all__ = ["Background", "Cube", "Device", "Scanner", "ace", "matched_filter"]
