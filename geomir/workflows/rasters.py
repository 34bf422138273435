"""Deciding which rasters a job reads, and how: from its arguments, the catalog and a recipe."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geomir import sphere
from geomir.bags import Reading, Tally
from geomir.catalog import Catalog
from geomir.files import as_list
from geomir.labels.sites import period_text
from geomir.readers import Rasters, find_sources
from geomir.readers.scene import outline
from geomir.readers.source import Source


class Chosen(NamedTuple):
    sources: list[Source]
    reading: Reading
    bands: Sequence[str] | None


def choose_rasters(
    rasters: Rasters | None,
    source: str | None,
    options: Reading,
    left_out: Tally,
    recorded: Reading | None = None,
) -> Chosen:
    """Find the sources. Options override the catalog, which overrides what a recipe `recorded`."""
    given = [] if rasters is None else as_list(rasters)
    reading, bands = recorded or Reading(), None
    if source or not given:
        catalog = Catalog.load()
        entry, given = (
            (catalog.entry(source), given) if source and given else catalog.choose(source)
        )
        reading, bands = reading.overridden_by(entry.reading), entry.data_adapter.bands
    reading = reading.overridden_by(options)
    return Chosen(find_sources(given, reading, left_out), reading, bands)


def outline_of(sources: Sequence[Source], side: int = 48) -> tuple[np.ndarray, np.ndarray]:
    """Give longitudes and latitudes spread over all the sources."""
    lon, lat = zip(*(outline(source.open(), side) for source in sources), strict=True)
    return np.concatenate(lon), np.concatenate(lat)


def coverage(sources: Sequence[Source], lon: np.ndarray, lat: np.ndarray) -> str:
    times = np.array([[source.time, source.time + source.duration] for source in sources])
    return f"{period_text(times)}; {sphere.area_text(lon, lat)}"
