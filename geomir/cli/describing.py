"""``geomir info``"""

import json
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import typer

import geomir
from geomir.errors import listing


def info(
    path: Annotated[
        str | None, typer.Argument(metavar="[PATH]", help="By default, data_catalog.yaml.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show what geomir sees in rasters, labels, bags or a model.

    Example: geomir info aod.zarr
    """
    about = geomir.info(path)
    print(json.dumps(about, indent=2) if as_json else "\n".join(_lines(about)))


def _lines(about: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    for key, value in about.items():
        if isinstance(value, Mapping) and value:
            yield f"{indent}{key}:"
            yield from _lines(value, indent + "  ")
        else:
            yield f"{indent}{key}: {_text(value)}"


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:.5g}"
    return (listing(value, 60) if isinstance(value, list) else value) or "none"
