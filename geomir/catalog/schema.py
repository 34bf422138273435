"""What ``data_catalog.yaml`` may hold. It is plain data, and names no code."""

import re
from typing import Any

from pydantic import ConfigDict, field_validator, model_validator

from geomir.bags import Quality, Reading
from geomir.bags.record import Record
from geomir.catalog.remotes import Remote
from geomir.labels import table_files
from geomir.readers import geotiff, imagers
from geomir.readers.formats import DRIVERS

FORMAT_VERSION = 2
"""2 added ``remote``, and more drivers. A catalog of version 1 is one that uses neither."""

# The files that each driver takes. satpy's readers know their own.
_OF_RASTERS = {name: reader.SUFFIXES for name, reader in DRIVERS.items()}
_OF_RASTERS["stac"] = (*geotiff.SUFFIXES, ".json")
_DRIVERS = _OF_RASTERS | dict.fromkeys(("sites", "zones", "table"), table_files.SUFFIXES)


class Meta(Record):
    version: int = FORMAT_VERSION
    roots: tuple[str, ...] = ()
    """Folders that each ``uri`` may be relative to. The first that exists is used."""


class Metadata(Record):
    """Notes of any kind, such as a licence or a DOI, and two that change how files are read."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    description: str = ""
    licence: Any = ""
    citation: Any = ""
    crs: str | None = None
    nodata: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, typed: Any) -> Any:
        """``no_data`` or ``CRS`` must not pass for a note."""
        if not isinstance(typed, dict):
            return typed
        meant = {"nodata": "nodata", "crs": "crs", "license": "licence"}
        plain = {key: re.sub(r"[\W_]", "", str(key).lower()) for key in typed}
        return {meant.get(plain[key], key): value for key, value in typed.items()}


class Adapter(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    rename: dict[str, str] | None = None
    unit_mult: float | dict[str, float] | None = None
    unit_add: float | dict[str, float] | None = None
    time_pattern: str | None = None
    quality: Quality | None = None
    bands: tuple[str, ...] | None = None
    reader: str | None = None


class Entry(Record):
    driver: str
    uri: str
    data_type: str = "RasterDataset"
    metadata: Metadata = Metadata()
    data_adapter: Adapter = Adapter()
    remote: Remote | None = None

    @field_validator("driver")
    @classmethod
    def _known(cls, driver: str) -> str:
        if (driver := driver.strip().lower()) not in _DRIVERS:
            raise ValueError(f"it should be one of {', '.join(map(repr, _DRIVERS))}")
        return driver

    @property
    def is_raster(self) -> bool:
        return self.driver in _OF_RASTERS

    @property
    def suffixes(self) -> tuple[str, ...]:
        return _DRIVERS[self.driver]

    @property
    def reading(self) -> Reading:
        adapter = self.data_adapter
        return Reading(
            nodata=self.metadata.nodata,
            crs=self.metadata.crs,
            scale=adapter.unit_mult,
            offset=adapter.unit_add,
            time_pattern=adapter.time_pattern,
            rename=adapter.rename,
            quality=adapter.quality,
            reader=adapter.reader or imagers.HIMAWARI if self.driver == "satpy" else None,
        )
