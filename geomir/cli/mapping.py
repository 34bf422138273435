"""``geomir map``"""

from pathlib import Path
from typing import Annotated

import typer

import geomir
from geomir.cli import options as shared
from geomir.cli.options import option
from geomir.cli.printing import summary
from geomir.errors import listing


def map_(
    context: typer.Context,
    model: shared.ModelFile,
    rasters: shared.RasterFiles = None,
    resolution: Annotated[
        str | None, option("DISTANCE|pixel", "A cell's size. By default, part of a bag's width.")
    ] = None,
    crs: Annotated[
        str | None,
        typer.Option("--crs", metavar="CRS", help="By default the rasters' own, or else degrees."),
    ] = None,
    composite: Annotated[
        str | None,
        option("mean", "Average all overpasses or seasons into one map, with a count band."),
    ] = None,
    salience: Annotated[
        bool, typer.Option("--salience", help="Also map the weight that each pixel was given.")
    ] = False,
    zones: shared.ZoneFile = None,
    labels: Annotated[
        list[str] | None, option("FILE", "A table with the zones' key and the model's covariates.")
    ] = None,
    covariates: Annotated[
        list[str] | None, option("NAME=RASTER|VALUE", "A covariate of the model. May be repeated.")
    ] = None,
    key: shared.Key = None,
    where: shared.Where = None,
    labels_crs: shared.LabelsCrs = None,
    mask: shared.Mask = None,
    mask_values: shared.MaskValues = None,
    min_coverage: shared.MinCoverage = None,
    source: shared.SourceName = None,
    bbox: shared.Bbox = None,
    start: shared.Start = None,
    end: shared.End = None,
    nodata: shared.Nodata = None,
    scale: shared.Scale = None,
    offset: shared.Offset = None,
    raster_crs: shared.RasterCrs = None,
    device: shared.Device = "auto",
    out: Annotated[Path, option("FILE", "The map. Several times add theirs to the name.")] = Path(
        "map.tif"
    ),
    scheduler: shared.Scheduler = None,
    overwrite: shared.Overwrite = False,
    quiet: shared.Quiet = False,
) -> None:
    """Map a model's predictions as a GeoTIFF and a picture.

    Example: geomir map aod.safetensors granules/ --resolution 10km --out map.tif
    """
    given = shared.given(context)
    if covariates:
        each = shared.pairs(covariates, "--covariates")
        given["covariates"] = {name: values[-1] for name, values in each.items()}
    about = geomir.predict_map(**given).attrs
    others = "a PNG and GeoJSON" if zones else "a PNG"
    beside = "it" if len(about["files"]) == 1 else "each"
    made = f"{listing(about['files'], 2)}, with {others} beside {beside}: {about['summary']}"
    summary(made, [*about["left_out"], *about["notes"]])
