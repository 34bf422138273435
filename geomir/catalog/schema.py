"""What ``data_catalog.yaml`` may hold. It is plain data, and names no code."""

from typing import Literal

from pydantic import ConfigDict

from geomir.bags import Quality, Reading
from geomir.bags.record import Record

FORMAT_VERSION = 1


class Meta(Record):
    version: int = FORMAT_VERSION
    roots: tuple[str, ...] = ()
    """Folders that each ``uri`` may be relative to. The first that exists is used."""


class Metadata(Record):
    """Notes of any kind, such as a licence or a DOI, and two that change how files are read."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    description: str = ""
    crs: str | None = None
    nodata: float | None = None


class Adapter(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    rename: dict[str, str] | None = None
    unit_mult: float | dict[str, float] | None = None
    unit_add: float | dict[str, float] | None = None
    time_pattern: str | None = None
    quality: Quality | None = None
    bands: tuple[str, ...] | None = None


class Entry(Record):
    driver: Literal["modis_l1b", "modis_land", "geotiff", "cube", "envi", "matlab"]
    uri: str
    data_type: str = "RasterDataset"
    metadata: Metadata = Metadata()
    data_adapter: Adapter = Adapter()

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
        )
