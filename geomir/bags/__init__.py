"""Bags of pixels, the recipe that made them, and the count of what was left out."""

from geomir.bags.container import Bags
from geomir.bags.recipe import Quality, Quantity, Reading, Recipe
from geomir.bags.tally import Tally

__all__ = ["Bags", "Quality", "Quantity", "Reading", "Recipe", "Tally"]
