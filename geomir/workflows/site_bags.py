"""From sites and rasters to bags."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

import numpy as np

from geomir import sphere, units
from geomir.bags import Bags, Reading, Recipe, Tally
from geomir.bags.covariates import described
from geomir.bags.recipe import common_masks
from geomir.catalog import Wanted
from geomir.errors import InputError, MismatchError, blaming, counted
from geomir.files import PathLike
from geomir.labels import Columns, Tables, read_sites
from geomir.labels.conditions import conditions
from geomir.labels.covariates import Asked, Names
from geomir.readers import Rasters
from geomir.readers.scene import Scene, usual_features
from geomir.readers.source import Source
from geomir.sampling.sites import SiteSampler
from geomir.workflows import bagging
from geomir.workflows.rasters import (
    Search,
    choose_rasters,
    coverage,
    note_missing_cloud_masks,
    outline_of,
)

log = logging.getLogger("geomir")

_MOST_TRIED = 20


def bag_sites(
    sites: Tables,
    rasters: Rasters | None = None,
    *,
    label: str | None = None,
    radius: str | float = "20km",
    window: str | timedelta = "30min",
    min_readings: int | None = None,
    pixels: int | str = 100,
    min_pixels: int = 10,
    place: str | None = None,
    covariates: Names = None,
    categories: Names = None,
    where: Mapping[str, Any] | None = None,
    x: str | None = None,
    y: str | None = None,
    time: str | Sequence[str] | None = None,
    labels_crs: str | None = None,
    source: str | None = None,
    start: Any = None,
    end: Any = None,
    bands: str | Sequence[str] | None = None,
    nodata: float | None = None,
    scale: float | None = None,
    offset: float | None = None,
    raster_crs: str | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    append: bool = False,
    overwrite: bool = False,
) -> Bags:
    """Make one bag for each overpass of each site: the pixels around it, and its label then.

    `sites` are AERONET files or tables of points, and `rasters` are granules, GeoTIFFs, URLs or
    xarray objects. With no rasters, ``data_catalog.yaml`` names them. Bags stream into a Zarr store
    at `out`, or else stay in memory. Their ``left_out`` counts all that was not used, and why.

    The other arguments are the options of ``geomir bag``.
    """
    recipe = Recipe.from_options(
        radius_m=units.metres(radius, "--radius"),
        window_s=units.seconds(window, "--window"),
        pixels=bagging.sample_size(pixels),
        min_pixels=min_pixels,
        min_readings=1 if min_readings is None else min_readings,
        seed=seed,
    )
    options = Reading.from_options(nodata=nodata, scale=scale, offset=offset, crs=raster_crs)
    destination, left_out = bagging.Destination.of(out, append=append, overwrite=overwrite), Tally()

    asked = Asked.of(covariates, categories)
    columns = Columns(label, x, y, time, place, labels_crs, conditions(where), asked)
    labels = read_sites(sites, columns, left_out)
    least = min_readings or labels.min_readings
    search = Search(
        Wanted.of(start, end), lambda own: own.at(labels, recipe.radius_m, recipe.window_s, least)
    )
    sources, reading, listed = choose_rasters(rasters, source, options, left_out, search)
    first, bands = _first_sound(sources), bands or listed
    bagging.check_quality(first, bands_named=bool(bands))
    if labels.label and not labels.timed and len({str(own.time) for own in sources}) > 1:
        log.warning("No column of times was found, so each label goes with every raster.")
    known = {
        "features": bagging.chosen_bands([first], bands) if bands else usual_features(first),
        "reading": reading,
        "label": labels.label,
        "covariates": described(labels.covariates),
        "min_readings": least,
    }
    recipe = recipe.model_copy(update=known)
    sampler = SiteSampler(labels, recipe, left_out, all_bands=not bands)

    def finished() -> Recipe:
        masks = common_masks(sampler.masks)
        note_missing_cloud_masks(sampler.masks)
        return recipe.model_copy(update={"masks": masks})

    granule = max(own.duration for own in sources)
    return destination.receive(_at_least_one(sampler, sources), recipe, finished, left_out, granule)


def _first_sound(sources: Sequence[Source]) -> Scene:
    """A damaged file is named when its turn comes, along with any others."""
    for source in sources[:_MOST_TRIED]:
        with suppress(InputError), blaming(source.name):
            return source.open()
    with blaming(sources[0].name):
        return sources[0].open()


def _at_least_one(sampler: SiteSampler, sources: Sequence[Source]) -> Iterator[Bags]:
    empty = True
    for bags in sampler.bags(sources):
        empty = False
        yield bags
    if empty:
        raise _no_overlap(sampler, sources)


def _no_overlap(sampler: SiteSampler, sources: Sequence[Source]) -> InputError:
    sites = sampler.sites
    lon, lat = outline_of(sources, side=12)
    radius = units.distance_text(sampler.recipe.radius_m)
    if sampler.masks or "pixel" in sampler.left_out.as_dict():
        remedy = f"Lower --min-pixels, widen --radius from {radius}, or use clearer rasters."
    elif sampler.seen:
        remedy = "Check that the times are in UTC, widen --window, or use rasters of those dates."
    elif _any_inside(sites.lon, sites.lat, lon, lat):
        remedy = f"The pixels may be too far apart for a --radius of {radius}. Widen it."
    elif _any_inside(sites.lat, sites.lon, lon, lat):
        remedy = "Longitude and latitude look swapped. Name their columns with --x and --y."
    else:
        remedy = "Use rasters that cover the sites, or check --labels-crs and --raster-crs."
    lines = [
        "The labels and the rasters make no bag.",
        f"  {counted(len(sites), 'site')}: {sites.coverage()}",
        f"  {counted(len(sources), 'raster')}: {coverage(sources, lon, lat)}",
        *sampler.left_out.lines(),
        remedy,
    ]
    return MismatchError("\n".join(lines))


def _any_inside(
    lon: np.ndarray, lat: np.ndarray, area_lon: np.ndarray, area_lat: np.ndarray
) -> bool:
    if not len(area_lon):
        return False
    west, south, east, north = sphere.bounds(area_lon, area_lat)
    return bool((((lon - west) % 360 <= east - west) & (south <= lat) & (lat <= north)).any())
