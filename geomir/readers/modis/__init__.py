"""MODIS in HDF4, from Terra and Aqua: Level 1B swaths, and land tiles."""

from collections.abc import Sequence
from pathlib import Path

from geomir.bags import Reading, Tally
from geomir.readers.modis import granules, land
from geomir.readers.modis.granules import SUFFIXES
from geomir.readers.source import Source

__all__ = ["SUFFIXES", "find_sources"]


def find_sources(paths: Sequence[Path], reading: Reading, left_out: Tally) -> list[Source]:
    tiles = land.find_sources(list(filter(land.is_tile, paths)), reading, left_out)
    others = [path for path in paths if not land.is_tile(path)]
    return tiles + granules.find_sources(others, reading, left_out)
