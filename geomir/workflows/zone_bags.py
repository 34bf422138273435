"""From polygons and a season of rasters to bags."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import geopandas
import numpy as np
import pandas as pd

from geomir import sphere
from geomir.bags import Bags, Quantity, Reading, Recipe, Tally
from geomir.bags.calendar import Calendar, Season
from geomir.catalog import Wanted
from geomir.errors import MismatchError, UsageError, counted, listing
from geomir.files import PathLike
from geomir.labels.conditions import conditions
from geomir.labels.covariates import Asked, Names
from geomir.labels.sites import period_text
from geomir.labels.tables import Tables
from geomir.labels.zones import Zones, read_zones
from geomir.readers import Rasters
from geomir.readers.scene import Scene, is_measurement, usual_features
from geomir.readers.source import Source
from geomir.sampling.seasons import masks_applied, note_gaps, stacks, times_of
from geomir.sampling.zones import USUAL_COVERAGE, ZoneSampler
from geomir.workflows import bagging
from geomir.workflows.rasters import (
    Search,
    around_zones,
    choose_rasters,
    codes,
    coverage,
    crop_masks,
    opened,
    outline_of,
)


def bag_zones(
    zones: PathLike | geopandas.GeoDataFrame,
    rasters: Rasters | None = None,
    *,
    labels: Tables | None = None,
    key: str | None = None,
    label: str | None = None,
    time: str | None = None,
    season: str | Sequence[str] | None = None,
    mask: Rasters | None = None,
    mask_values: str | float | Sequence[float] | None = None,
    mask_share: float = 0.5,
    pixels: int | str = 100,
    min_pixels: int = 1,
    min_coverage: float = USUAL_COVERAGE,
    place: str | None = None,
    covariates: Names = None,
    categories: Names = None,
    where: Mapping[str, Any] | None = None,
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
    """Make one bag for each zone in each season. A pixel's features are its bands on each date.

    `zones` are polygons, and `labels` a NASS download or any table with their key. Without labels,
    `label` may name a column of the zones, or else the bags are for prediction. Bags stream into a
    Zarr store at `out`, or else stay in memory. Their ``left_out`` counts all that was not used.

    The other arguments are the options of ``geomir bag``.
    """
    if mask is None and mask_values is not None:
        raise UsageError("--mask-values chooses codes of a crop mask. Give that with --mask.")
    recipe = Recipe.from_options(
        kind="zones",
        pixels=bagging.sample_size(pixels),
        min_pixels=min_pixels,
        seed=seed,
        mask_values=codes(mask_values),
        mask_share=mask_share,
    )
    span = Season.parse(season)
    options = Reading.from_options(nodata=nodata, scale=scale, offset=offset, crs=raster_crs)
    destination, left_out = bagging.Destination.of(out, append=append, overwrite=overwrite), Tally()

    where = conditions(where)
    areas = read_zones(
        zones,
        labels,
        left_out,
        key=key,
        label=label,
        time=time,
        place=place,
        where=where,
        crs=labels_crs,
        covariates=Asked.of(covariates, categories),
    )
    masks, mask_files = crop_masks(mask)
    search = Search(Wanted.of(start, end), partial(_for_labels, areas, span))
    sources, reading, listed = choose_rasters(
        rasters, source, options, left_out, search, without=mask_files
    )
    sources = opened(sources)
    scenes = [own.open() for own in sources]
    bagging.check_quality(scenes[0], bands_named=bool(bands or listed))
    before = destination.old.recipe if destination.old is not None else None
    calendar = before.calendar if before else None
    known = {
        "features": bagging.chosen_bands(scenes, bands)
        if (bands := bands or listed)
        else _measured(scenes),
        "calendar": calendar if calendar and calendar.season == span else _calendar(sources, span),
        "reading": reading,
        "label": areas.label,
        "covariates": areas.facts.described if areas.facts else (),
    }
    recipe = recipe.model_copy(update=known)
    grid, seasons = stacks(sources, recipe, left_out)
    applied = masks_applied(seasons, recipe, crop_mask=bool(masks))
    note_gaps([own for own in seasons if len(areas.labels_in(own.year))], recipe)
    if len(seasons) > 1 and areas.has_undated_labels and (time or "").lower() != "none":
        raise MismatchError(
            f"The labels have no year, and the rasters are of {listing(s.year for s in seasons)}. "
            "Name their column of years with --time, or use one year's rasters. If a label holds "
            "for every year, pass --time none."
        )
    sampler, bagged = ZoneSampler(areas, grid, recipe, masks, left_out, min_coverage), []

    def stream() -> Iterator[Bags]:
        for bags in sampler.bags(seasons):
            bagged.append(bags.table["zone"].to_numpy(dtype=object))
            yield bags
        if not bagged:
            raise _no_overlap(areas, sources, left_out)

    def finished() -> Recipe:
        radius_m = sampler.typical_side_m(np.concatenate(bagged)) / 2
        return recipe.model_copy(update={"masks": applied, "radius_m": min(radius_m, 1e6)})

    return destination.receive(stream(), recipe, finished, left_out)


def _for_labels(zones: Zones, season: Season, wanted: Wanted) -> Wanted:
    wanted = around_zones(wanted, zones.shapes[zones.in_use])
    if zones.labels is None or (years := zones.labels["year"].dropna().astype(int)).empty:
        return wanted
    last = season.end_in(years.max()) + np.timedelta64(86_399, "s")
    return wanted.by_default(season.start_in(years.min()), last)


def _measured(scenes: Sequence[Scene]) -> tuple[Quantity, ...]:
    every = {band.name: band for scene in scenes for band in usual_features(scene)}
    return tuple(band for name, band in every.items() if is_measurement(name)) or (*every.values(),)


def _calendar(sources: Sequence[Source], season: Season) -> Calendar | None:
    if (times := times_of(sources)) is None:
        if season != Season():
            raise MismatchError(f"{sources[0].name} has no date, so --season cannot apply.")
        return None
    if not (calendar := Calendar.fit(times, season)):
        raise MismatchError(f"No raster is in --season {season}. They are of {period_text(times)}.")
    return calendar


def _no_overlap(zones: Zones, sources: Sequence[Source], left_out: Tally) -> MismatchError:
    corners = zones.shapes[zones.in_use].envelope.to_crs("EPSG:4326").get_coordinates()
    corners = corners[np.isfinite(corners).all(axis=1)]
    years = pd.Series(dtype=float) if zones.labels is None else zones.labels["year"].dropna()
    period = (
        " to ".join(f"{y:.0f}" for y in sorted({years.min(), years.max()}))
        if len(years)
        else "no year"
    )
    area = sphere.area_text(*corners.to_numpy().T)
    lines = [
        "The zones and the rasters make no bag.",
        f"  {counted(zones.in_use.sum(), 'zone')}: {period}; {area}",
        f"  {counted(len(sources), 'raster')}: {coverage(sources, *outline_of(sources, side=12))}",
        *left_out.lines(),
        "Use rasters of those years that cover the zones, and check any CRS or --mask-values.",
    ]
    return MismatchError("\n".join(lines))
