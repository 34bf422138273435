"""``geomir bag``"""

from pathlib import Path
from typing import Annotated

import typer

import geomir
from geomir.cli import options as shared
from geomir.cli.options import option
from geomir.cli.printing import summary


def bag(
    sites: Annotated[
        list[str],
        option("PATH", "AERONET files or a table of points. May be a folder, and repeated."),
    ],
    rasters: shared.RasterFiles = None,
    label: Annotated[
        str | None, option("COL", "The label's column, or none. Found if only one could be it.")
    ] = None,
    radius: Annotated[str, option("DISTANCE", "How far from its site a pixel may lie.")] = "20km",
    window: Annotated[
        str, option("DURATION", "How long before or after the overpass a reading may be.")
    ] = "30min",
    min_readings: Annotated[
        int | None, option("N", "Readings needed for a label: 2 for AERONET, otherwise 1.")
    ] = None,
    pixels: Annotated[str, option("N|all", "The size of each bag's random sample.")] = "100",
    min_pixels: Annotated[int, option("N", "Usable pixels needed for a bag.")] = 10,
    place: Annotated[
        str | None, option("COL", "The column whose values validation holds out whole.")
    ] = None,
    where: Annotated[list[str] | None, option("COL=VALUE", "Use only such rows.")] = None,
    x: Annotated[str | None, option("COL", "The column of longitude or easting.")] = None,
    y: Annotated[str | None, option("COL", "The column of latitude or northing.")] = None,
    time: Annotated[
        str | None, option("COL[,COL]", "The column of times, those of date and clock, or none.")
    ] = None,
    labels_crs: Annotated[str | None, option("CRS", "The CRS of --x and --y.")] = None,
    source: shared.SourceName = None,
    bands: Annotated[
        str | None, option("NAME,...", "The features to keep. By default, all.")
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
    """Gather the pixels around labelled sites into bags.

    Example: geomir bag --sites aeronet/ granules/ --out aod.zarr
    """
    bags = geomir.bag_sites(
        sites,
        rasters,
        label=label,
        radius=radius,
        window=window,
        min_readings=min_readings,
        pixels=pixels,
        min_pixels=min_pixels,
        place=place,
        where=shared.pairs(where, "--where"),
        x=x,
        y=y,
        time=time,
        labels_crs=labels_crs,
        source=source,
        bands=bands,
        nodata=nodata,
        scale=scale,
        offset=offset,
        raster_crs=raster_crs,
        seed=seed,
        out=out,
        append=append,
        overwrite=overwrite,
    )
    labelled = bags.recipe and bags.recipe.label
    summary(
        f"{out}: {bags.summary()}, " + (f"labelled with {labelled}" if labelled else "no labels"),
        bags.left_out.lines(),
        *(["evaluate", out] if labelled else ["predict", "MODEL", out]),
    )
