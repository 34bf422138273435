"""``geomir bag``"""

from pathlib import Path
from typing import Annotated, Any

import typer

import geomir
from geomir.cli import options as shared
from geomir.cli.options import option
from geomir.cli.printing import summary
from geomir.errors import UsageError, listing

_ONLY_FOR = {
    "sites": ("radius", "window", "min_readings", "x", "y"),
    "zones": ("labels", "key", "season", "mask", "mask_values", "mask_share"),
}


def bag(
    context: typer.Context,
    rasters: shared.RasterFiles = None,
    sites: Annotated[
        list[str] | None,
        option("PATH", "AERONET files or a table of points. May be a folder, and repeated."),
    ] = None,
    zones: shared.ZoneFile = None,
    label: Annotated[
        str | None, option("COL", "The label's column, or none. Found if only one could be it.")
    ] = None,
    radius: Annotated[
        str | None, option("DISTANCE", "Sites: how far a pixel may lie. By default, 20km.")
    ] = None,
    window: Annotated[
        str | None,
        option("DURATION", "Sites: how far in time a reading may be. By default, 30min."),
    ] = None,
    min_readings: Annotated[
        int | None, option("N", "Sites: readings needed. By default 2 for AERONET, or else 1.")
    ] = None,
    x: Annotated[str | None, option("COL", "Sites: the column of longitude or easting.")] = None,
    y: Annotated[str | None, option("COL", "Sites: the column of latitude or northing.")] = None,
    time: Annotated[
        str | None,
        option("COL[,COL]", "The column of times or years, those of date and clock, or none."),
    ] = None,
    labels: Annotated[
        list[str] | None, option("FILE", "Zones: a NASS download, or a table with their key.")
    ] = None,
    key: shared.Key = None,
    season: Annotated[
        str | None,
        option("MM-DD:MM-DD", "Zones: the dates of one bag. By default, a calendar year."),
    ] = None,
    mask: shared.Mask = None,
    mask_values: shared.MaskValues = None,
    mask_share: Annotated[
        float | None, option("SHARE", "Zones: how much of a pixel must be crop. By default, 0.5.")
    ] = None,
    pixels: Annotated[str, option("N|all", "The size of each bag's random sample.")] = "100",
    min_pixels: Annotated[
        int | None, option("N", "Usable pixels needed. By default 10 at sites, and 1 in zones.")
    ] = None,
    place: Annotated[
        str | None, option("COL", "The column whose values validation holds out whole.")
    ] = None,
    where: shared.Where = None,
    labels_crs: shared.LabelsCrs = None,
    source: shared.SourceName = None,
    bands: Annotated[
        str | None,
        option("NAME,...", "The features, which may be ndvi and evi. By default, all bands."),
    ] = None,
    nodata: shared.Nodata = None,
    scale: shared.Scale = None,
    offset: shared.Offset = None,
    raster_crs: shared.RasterCrs = None,
    seed: shared.Seed = 0,
    out: Annotated[Path, option("STORE", "Where to write the bags.")] = Path("bags.zarr"),
    append: Annotated[bool, typer.Option("--append", help="Add to an existing store.")] = False,
    overwrite: shared.Overwrite = False,
    quiet: shared.Quiet = False,
) -> None:
    """Gather pixels around sites, or within zones, into bags.

    \b
    Examples: geomir bag --sites aeronet/ granules/ --out aod.zarr
              geomir bag --zones counties.zip --labels nass.csv ndvi/ --out corn.zarr
    """
    if bool(sites) == bool(zones):
        raise UsageError("Give either --sites or --zones, to say where the labels are.")
    kind, other = ("sites", "zones") if sites else ("zones", "sites")
    given: dict[str, Any] = shared.given(context)
    if stray := [f"--{name.replace('_', '-')}" for name in _ONLY_FOR[other] if name in given]:
        raise UsageError(f"{listing(stray)} goes with --{other}, not --{kind}.")
    bags = (geomir.bag_sites if sites else geomir.bag_zones)(**given)
    labelled = bags.recipe and bags.recipe.label
    summary(
        f"{out}: {bags.summary()}, " + (f"labelled with {labelled}" if labelled else "no labels"),
        bags.left_out.lines()
        + [f"geomir info {out} lists them by name."] * _has_long_lists(bags.left_out.names),
        *(["evaluate", out] if labelled else ["predict", "MODEL", out]),
    )


def _has_long_lists(names: dict[str, list[str]]) -> bool:
    return any(len(own) > 3 for own in names.values())
