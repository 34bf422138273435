"""Options that several commands share."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from geomir import progress
from geomir.errors import UsageError


def option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def pairs(typed: Sequence[str] | None, name: str) -> dict[str, list[str]]:
    """Read repeated ``KEY=VALUE`` options."""
    found: dict[str, list[str]] = {}
    for item in typed or ():
        key, equals, value = (part.strip() for part in item.partition("="))
        if not equals or not key:
            raise UsageError(f"{name} {item} is not of the form KEY=VALUE.")
        found.setdefault(key, []).append(value)
    return found


def settings_of(typed: Sequence[str] | None) -> dict[str, str]:
    """A setting takes its last value, but rules add up."""
    each = pairs(typed, "--set")
    return {key: "; ".join(own) if key == "rules" else own[-1] for key, own in each.items()}


def given(context: typer.Context) -> dict[str, Any]:
    """Give the options that have a value, as arguments: the API uses the same words.

    A scheduler becomes the active one until the command ends.
    """
    options = {name: value for name, value in context.params.items() if value not in (None, (), [])}
    options.pop("quiet", None)
    if address := options.pop("scheduler", None):
        from geomir.sampling.workers import connected

        context.with_resource(connected(address))
    return options | ({"where": _conditions(options["where"])} if "where" in options else {})


def _conditions(typed: Sequence[str]) -> dict[str, list[str]]:
    """Read ``Year>=2014`` as the API takes it: ``{"Year>=": ["2014"]}``."""
    found: dict[str, list[str]] = {}
    for item in typed:
        if not (
            match := re.fullmatch(
                r"((?>\(.*?\)|\[.*?\]|.)+?)(?:==?|(!=|[<>]=?))(.*)", item, re.DOTALL
            )
        ):
            raise UsageError(f"--where {item} is not of the form KEY=VALUE.")
        found.setdefault(match[1].strip() + (match[2] or ""), []).append(match[3].strip())
    return found


def _set_progress(quiet: bool) -> bool:
    progress.shown.set(not quiet)
    return quiet


RasterFiles = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[RASTER]...",
        help="Files, folders, globs or URLs. With none, data_catalog.yaml names them.",
    ),
]
BagStore = Annotated[Path, typer.Argument(metavar="BAGS", help="A store made by geomir bag.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file made by geomir train.")]

ZoneFile = Annotated[str | None, option("FILE", "Polygons, such as counties or fields.")]
Key = Annotated[
    str | None, option("COL[=COL]", "The key of zones or bags, and the labels' if it differs.")
]
Mask = Annotated[list[str] | None, option("PATH", "Zones: a crop mask, or a folder of one a year.")]
MinCoverage = Annotated[
    float | None, option("SHARE", "Zones: how much of one the rasters must cover. By default, 0.5.")
]
MaskValues = Annotated[str | None, option("CODE,...", "Zones: the codes of the mask to keep.")]
Where = Annotated[
    list[str] | None, option("COL=VALUE", "Use only such rows. Also !=, < and >=. May be repeated.")
]
LabelsCrs = Annotated[str | None, option("CRS", "The CRS of the sites, zones or truth.")]
X = Annotated[str | None, option("COL", "The column of longitude or easting.")]
Y = Annotated[str | None, option("COL", "The column of latitude or northing.")]
Truth = Annotated[
    list[str] | None,
    option("PATH", "Targets: points, polygons, a table or masks. May be a folder, and repeated."),
]
Halo = Annotated[
    str | None, option("1m|2px", "How far off the truth may be. By default the bags' own, or 2px.")
]

Bands = Annotated[
    str | None,
    option("NAME,...", "The features: names, ndvi, evi, or for scenes 8-11.5um. By default, all."),
]
Bin = Annotated[int | None, option("N", "Scenes: average each N neighbouring bands into one.")]
Emissivity = Annotated[
    bool | None, typer.Option("--emissivity", help="Scenes: turn thermal radiance into emissivity.")
]
MaxEmissivity = Annotated[
    float | None, option("VALUE", "Scenes: the greatest emissivity. By default, 0.95.")
]

Label = Annotated[
    str | None, option("COL", "The label's column, or none. Found if only one could be it.")
]
Radius = Annotated[
    str | None, option("DISTANCE", "Sites: how far a pixel may lie. By default, 20km.")
]
MinReadings = Annotated[
    int | None, option("N", "Sites: readings needed. By default 2 for AERONET, or else 1.")
]
Time = Annotated[
    str | None,
    option("COL[,COL]", "The column of times or years, those of date and clock, or none."),
]
Start = Annotated[str | None, option("DATE", "Remote sources: the first year, month or day.")]
End = Annotated[str | None, option("DATE", "Remote sources: the last. By default, the labels'.")]
Bbox = Annotated[str | None, option("W,S,E,N", "The area, in degrees.")]

SourceName = Annotated[str | None, option("NAME", "An entry of data_catalog.yaml.")]
Nodata = Annotated[float | None, option("VALUE", "The stored value that means no data.")]
Scale = Annotated[float | None, option("FACTOR", "What to multiply stored values by.")]
Offset = Annotated[float | None, option("VALUE", "What to add after scaling.")]
RasterCrs = Annotated[str | None, option("CRS", "The rasters' CRS, if theirs is absent or wrong.")]

Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting of the model.")
]
Seed = Annotated[int, option("N", "Seeds every random choice.")]
Device = Annotated[str, option("auto|cpu|cuda|mps", "Where networks and RX run.")]
Scheduler = Annotated[str | None, option("ADDRESS", "A dask scheduler, whose workers do the job.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier output.")]
Quiet = Annotated[bool, typer.Option("--quiet", callback=_set_progress, help="Show no progress.")]
