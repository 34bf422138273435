"""STAC items, whose assets are COGs on the web or GeoTIFFs that were fetched beside them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from geomir.bags import Reading, Tally
from geomir.errors import InputError, blaming
from geomir.lookahead import ahead
from geomir.progress import track
from geomir.readers import geotiff
from geomir.readers.dates import When, parse_time
from geomir.readers.source import Source
from geomir.readers.stored import Band
from geomir.readers.tiff_file import Part, parts_of
from geomir.web import File, Url

ENDING = ".stac.json"
"""Added to a fetched GeoTIFF's name, for the file in which ``geomir fetch`` keeps its item."""

_OPENED_AT_ONCE = 8


@dataclass(frozen=True)
class Asset:
    item: str
    key: str
    file: File
    when: When
    bands: Sequence[Mapping[str, Any]]
    """The scale, offset and nodata of each band, which the file itself often lacks."""


def is_raster(asset: Mapping[str, Any]) -> bool:
    shown = {"thumbnail", "overview", "visual"} & set(asset.get("roles", ()))
    return not shown and ("tiff" in asset.get("type", "") or geotiff.is_tiff(asset["href"]))


def assets_of(item: Any, folder: Path | None = None, signer: str = "") -> list[Asset]:
    """List the rasters of a pystac Item or its JSON. Only a saved item may name local files."""
    try:
        about = item.to_dict(transform_hrefs=False) if hasattr(item, "to_dict") else item
        return list(_assets(about, folder, signer))
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"A STAC item has no sound time and assets ({error!r}).") from None


def saved_assets(paths: Sequence[Path], left_out: Tally) -> tuple[list[Asset], set[Path]]:
    """Give the assets among some files, and the files that are such. Half an item is left out."""
    records = (
        own for folder in {path.parent for path in paths} for own in folder.glob(f"*{ENDING}")
    )
    known, named = [asset for path in sorted(records) for asset in _saved(path)], set(paths)
    assets = [own for own in known if own.file in named]
    halved = {own.item for own in known if not Path(str(own.file)).exists()}
    halved &= {own.item for own in assets}
    left_out.add_named("item", "not yet fetched whole", sorted(halved))
    return [own for own in assets if own.item not in halved], named & {own.file for own in assets}


def _saved(path: Path) -> list[Asset]:
    with blaming(path, "Delete it, and fetch again."):
        return assets_of(json.loads(path.read_bytes()), path.parent)


def _assets(item: Mapping[str, Any], folder: Path | None, signer: str) -> Iterator[Asset]:
    properties = item["properties"]
    # A composite has a span of days, and like MODIS's own files it is known by the first.
    stated = properties.get("datetime") or properties["start_datetime"]
    if not (when := parse_time(stated)):
        raise KeyError("datetime")
    when = when._replace(whole_day=when.time == when.time.astype("datetime64[D]"))
    for key, asset in item["assets"].items():
        if is_raster(asset):
            href = asset["href"]
            file = folder / href if folder and "://" not in href else Url(href, signer)
            bands = asset.get("raster:bands") or asset.get("bands") or [asset]
            yield Asset(item["id"], key, file, when, bands)


def find_sources(assets: Sequence[Asset], reading: Reading, left_out: Tally) -> list[Source]:
    assets = sorted(assets, key=lambda own: (own.item, own.key))
    opened = ahead(partial(_part, reading), assets, threads=_OPENED_AT_ONCE, depth=len(assets))
    parts = list(track(opened, "Opening assets", len(assets)))
    grids: dict[str, tuple[str, object]] = {}
    for asset, part in zip(assets, parts, strict=True):
        key, grid = grids.setdefault(asset.item, (asset.key, part.grid))
        if grid != part.grid:
            raise InputError(
                f"{key} and {asset.key} of {asset.item} are on different grids. Choose assets of "
                "one resolution, with remote.assets in the catalog."
            )
    return geotiff.sources_of(parts, reading, left_out)


def _part(reading: Reading, asset: Asset) -> Part:
    part = parts_of(asset.file, reading)[0]
    stated = [*asset.bands, *[{}] * len(part.bands)]
    bands = tuple(map(_calibrated, part.bands, stated))
    part = replace(part, when=asset.when, bands=bands)
    return part.as_layer(asset.key) if len(bands) == 1 else part


def _calibrated(band: Band, stated: Mapping[str, Any]) -> Band:
    """STAC 1.1 writes ``raster:scale`` where 1.0 has ``scale``."""
    plain = {key.removeprefix("raster:"): value for key, value in stated.items()}
    known: dict[str, Any] = {
        key: float(plain[key])
        for key in ("scale", "offset", "nodata")
        if plain.get(key) is not None
    }
    return replace(band, **known)
