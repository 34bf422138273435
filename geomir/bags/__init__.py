"""Bags of pixels, the recipe that made them, and the count of what was left out."""

from geomir.bags.container import Bags
from geomir.bags.recipe import Chipping, Quality, Quantity, Reading, Recipe, Spectra
from geomir.bags.scenes import Origin, Targets
from geomir.bags.tally import Tally

__all__ = [
    "Bags",
    "Chipping",
    "Origin",
    "Quality",
    "Quantity",
    "Reading",
    "Recipe",
    "Spectra",
    "Tally",
    "Targets",
]
