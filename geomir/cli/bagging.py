"""``geomir bag``"""

import inspect
from pathlib import Path
from typing import Annotated, Any

import typer

import geomir
from geomir.cli import options as shared
from geomir.cli.options import option
from geomir.cli.printing import summary
from geomir.errors import UsageError, listing
from geomir.units import number_text

_KINDS = {"sites": "bag_sites", "zones": "bag_zones", "truth": "bag_chips", "table": "bag_table"}


def bag(
    context: typer.Context,
    rasters: shared.RasterFiles = None,
    sites: Annotated[
        list[str] | None,
        option("PATH", "AERONET files or a table of points. May be a folder, and repeated."),
    ] = None,
    zones: shared.ZoneFile = None,
    truth: shared.Truth = None,
    table: Annotated[
        str | None, option("FILE", "Bags that exist already, with one row an instance.")
    ] = None,
    label: shared.Label = None,
    radius: shared.Radius = None,
    window: Annotated[
        str | None,
        option("30min|7,21", "Sites: how far in time a reading may be. Truth: local RX's sides."),
    ] = None,
    min_readings: shared.MinReadings = None,
    x: shared.X = None,
    y: shared.Y = None,
    time: shared.Time = None,
    labels: Annotated[
        list[str] | None, option("FILE", "Zones, table: a NASS download, or a table with the key.")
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
    halo: shared.Halo = None,
    chip: Annotated[
        int | None, option("N", "Truth: a chip's side. By default 7, or enough to span the halo.")
    ] = None,
    prescreen: Annotated[
        str | None, option("rx|local-rx", "Truth: what finds the peaks. By default, rx.")
    ] = None,
    positives: Annotated[
        str | None, option("truth|peaks", "Truth: where positive chips lie. By default, truth.")
    ] = None,
    negatives: Annotated[
        int | None, option("N", "Truth: negative chips in each scene. By default, 30.")
    ] = None,
    pixels: Annotated[
        str | None,
        option("N|all", "Each bag's random sample. By default 100, or all of a chip or table."),
    ] = None,
    min_pixels: Annotated[
        int | None, option("N", "Usable pixels needed. By default 10 at sites, or else 1.")
    ] = None,
    min_coverage: shared.MinCoverage = None,
    place: Annotated[
        str | None, option("COL", "The column whose values validation holds out whole.")
    ] = None,
    covariates: Annotated[
        list[str] | None, option("COL,...", "Facts about a whole bag: numbers, words or free text.")
    ] = None,
    categories: Annotated[
        list[str] | None, option("COL,...", "Covariates that are categories, like codes of soils.")
    ] = None,
    encoder: Annotated[
        str | None, option("NAME", "Photos: a model on the Hugging Face hub, or its folder.")
    ] = None,
    crops: Annotated[
        str | None, option("SHARE,...", "Photos: also use crops of these sides, like 0.7,0.5.")
    ] = None,
    where: shared.Where = None,
    labels_crs: shared.LabelsCrs = None,
    source: shared.SourceName = None,
    start: shared.Start = None,
    end: shared.End = None,
    bands: shared.Bands = None,
    bin: shared.Bin = None,
    emissivity: shared.Emissivity = None,
    max_emissivity: shared.MaxEmissivity = None,
    nodata: shared.Nodata = None,
    scale: shared.Scale = None,
    offset: shared.Offset = None,
    raster_crs: shared.RasterCrs = None,
    seed: shared.Seed = 0,
    device: Annotated[
        str | None, option("auto|cpu|cuda|mps", "Where RX, or the encoder of photos, runs.")
    ] = None,
    out: Annotated[Path, option("STORE", "Where to write the bags.")] = Path("bags.zarr"),
    append: Annotated[bool, typer.Option("--append", help="Add to an existing store.")] = False,
    scheduler: shared.Scheduler = None,
    overwrite: shared.Overwrite = False,
    quiet: shared.Quiet = False,
) -> None:
    """Gather pixels into bags: around sites, within zones, at targets, or from a table.

    \b
    Examples: geomir bag --sites aeronet/ granules/ --out aod.zarr
              geomir bag --zones counties.zip --labels nass.csv ndvi/ --out corn.zarr
              geomir bag --truth mines.geojson scenes/ --emissivity --out mines.zarr
              geomir bag --table instances.csv --key molecule --label musk
              geomir bag --table photos.csv --labels houses.csv --label price --covariates area
    """
    given: dict[str, Any] = shared.given(context)
    if len(kinds := [kind for kind in _KINDS if kind in given]) != 1:
        raise UsageError("Give one of --sites, --zones, --truth and --table, to say what bags are.")
    make = getattr(geomir, _KINDS[kinds[0]])
    if truth and "rasters" in given:
        given["scenes"] = given.pop("rasters")
    for name in {"covariates", "categories"} & set(given):
        given[name] = ",".join(given[name])
        if truth:
            raise UsageError(
                f"--{name} does not go with --truth. Only targets have a row there, so any column "
                "of it would give the label away."
            )
    if stray := [name for name in given if name not in inspect.signature(make).parameters]:
        typed = ("RASTER" if name == "rasters" else f"--{name.replace('_', '-')}" for name in stray)
        raise UsageError(f"{listing(typed)} does not go with --{kinds[0]}.")
    bags = make(**given)
    labelled = bags.recipe and bags.recipe.label
    about = "no labels"
    if labelled:
        low, high = (number_text(own) for own in (bags.labels.min(), bags.labels.max()))
        about = f"labelled with {labelled} from {low} to {high}"
    if bags.has_classes:
        about = f"{int(bags.labels.sum()):,} positive and {int((1 - bags.labels).sum()):,} negative"
    summary(
        f"{out}: {bags.summary()}, {about}",
        _made_with(bags.recipe)
        + bags.left_out.lines()
        + [f"geomir info {out} lists them by name."] * _has_long_lists(bags.left_out.names),
        *(["evaluate", out] if labelled else ["predict", "MODEL", out]),
    )


def _made_with(recipe: Any) -> list[str]:
    """Show what was worked out, so that a wrong guess is seen."""
    lines = [f"Photos were encoded by {recipe.photos.encoder}"] if recipe.photos else []
    return lines + [f"Covariates: {listing(recipe.covariates, 30)}"] * bool(recipe.covariates)


def _has_long_lists(names: dict[str, list[str]]) -> bool:
    return any(len(own) > 3 for own in names.values())
