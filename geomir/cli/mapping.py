"""``geomir map``"""

from pathlib import Path
from typing import Annotated

import typer

import geomir
from geomir.cli import options as shared
from geomir.cli.options import option
from geomir.cli.printing import summary
from geomir.errors import counted, listing
from geomir.units import distance_text


def map_(
    model: shared.ModelFile,
    rasters: shared.RasterFiles = None,
    resolution: Annotated[
        str | None, option("DISTANCE", "The size of a cell. By default, half the bags' radius.")
    ] = None,
    crs: Annotated[
        str | None,
        typer.Option("--crs", metavar="CRS", help="By default the rasters' own, or else degrees."),
    ] = None,
    composite: Annotated[
        str | None, option("mean", "Average all overpasses into one map, with a count band.")
    ] = None,
    source: shared.SourceName = None,
    nodata: shared.Nodata = None,
    scale: shared.Scale = None,
    offset: shared.Offset = None,
    raster_crs: shared.RasterCrs = None,
    device: shared.Device = "auto",
    out: Annotated[
        Path, option("FILE", "The map. With several overpasses, each adds its time to the name.")
    ] = Path("map.tif"),
    overwrite: shared.Overwrite = False,
    quiet: shared.Quiet = False,
) -> None:
    """Map a model's predictions as a GeoTIFF and a picture.

    Example: geomir map aod.safetensors granules/ --resolution 10km --out map.tif
    """
    about = geomir.predict_map(
        model,
        rasters,
        resolution=resolution,
        crs=crs,
        composite=composite,
        source=source,
        nodata=nodata,
        scale=scale,
        offset=offset,
        raster_crs=raster_crs,
        device=device,
        out=out,
        overwrite=overwrite,
    ).attrs
    pictures = "a PNG beside it" if len(about["files"]) == 1 else "a PNG beside each"
    cells = f"{counted(about['cells'], 'cell')} of {distance_text(about['cell_m'])}"
    summary(f"{listing(about['files'], 2)}, with {pictures}: {cells}", about["left_out"])
