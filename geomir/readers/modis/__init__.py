"""MODIS Level 1B swaths from Terra and Aqua, with their geolocation and cloud masks."""

from geomir.readers.modis.granules import SUFFIXES, find_sources

__all__ = ["SUFFIXES", "find_sources"]
