"""``geomir detect``"""

from pathlib import Path
from typing import Annotated

import typer

import geomir
from geomir.cli import options as shared
from geomir.cli.options import option
from geomir.cli.printing import summary


def detect(
    context: typer.Context,
    scenes: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SCENE]...", help="ENVI, GeoTIFF or MATLAB files, or folders."),
    ] = None,
    model: Annotated[str, option("MODEL|rx|local-rx", "A model of chips, or RX alone.")] = "rx",
    prescreen: Annotated[
        str | None, option("rx|local-rx", "Score only the chips at RX's --top peaks.")
    ] = None,
    window: Annotated[
        str | None, option("INNER,OUTER", "The sides of local RX's windows. By default, 7,21.")
    ] = None,
    top: Annotated[int, option("N", "How many detections to list for each scene.")] = 100,
    truth: shared.Truth = None,
    halo: shared.Halo = None,
    where: shared.Where = None,
    x: shared.X = None,
    y: shared.Y = None,
    labels_crs: shared.LabelsCrs = None,
    source: shared.SourceName = None,
    bands: shared.Bands = None,
    bin: shared.Bin = None,
    emissivity: shared.Emissivity = None,
    max_emissivity: shared.MaxEmissivity = None,
    nodata: shared.Nodata = None,
    scale: shared.Scale = None,
    offset: shared.Offset = None,
    raster_crs: shared.RasterCrs = None,
    device: shared.Device = "auto",
    out: Annotated[Path, option("DIR", "Where to write the results.")] = Path("detections"),
    scheduler: shared.Scheduler = None,
    overwrite: shared.Overwrite = False,
    quiet: shared.Quiet = False,
) -> None:
    """Rank the places to inspect in hyperspectral scenes.

    Example: geomir detect scenes/ --model mines.safetensors --out detections
    """
    survey = geomir.detect(**shared.given(context))
    made = f"{out / 'detections.csv'}: {survey.summary()}, by {model}"
    summary(f"{made}, with a raster and a picture of each", survey.lines())
