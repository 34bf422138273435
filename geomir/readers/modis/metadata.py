"""What a granule says about itself: its product and its times."""

import re

import numpy as np

from geomir.errors import InputError
from geomir.readers.dates import parse_time
from geomir.readers.hdf4 import Hdf4File
from geomir.readers.modis import products

_EPOCH = np.datetime64("1993-01-01", "ms")
_LEAPS = np.array(products.LEAP_SECONDS, "datetime64[ms]")
_SECOND = np.timedelta64(1, "s")


def inventory(file: Hdf4File) -> dict[str, str]:
    """Read the quoted values of ``CoreMetadata.0``."""
    entry = r'\bOBJECT\s*=\s*(\w+)\s+(?:\w+\s*=\s*\S+\s+){0,2}?VALUE\s*=\s*"([^"]*)"'
    return dict(re.findall(entry, file.text("CoreMetadata.0")))


def start_time(file: Hdf4File) -> np.datetime64:
    values = inventory(file)
    when = parse_time(f"{values.get('RANGEBEGINNINGDATE')}T{values.get('RANGEBEGINNINGTIME')}")
    if not when:
        raise InputError(f"{file.path} does not say when it was taken. Download it again.")
    return when.time


def scan_times(file: Hdf4File, rows: int, middle: np.datetime64) -> np.ndarray:
    """Give each row's time. Where a subset has lost them, the granule's `middle` stands in."""
    seconds = file.column(*products.SCAN_TIMES)
    if len(seconds) * products.ROWS_PER_SCAN != rows:
        return np.full(rows, middle)
    return np.repeat(plausible_times(seconds, middle), products.ROWS_PER_SCAN)


def plausible_times(seconds: np.ndarray, middle: np.datetime64) -> np.ndarray:
    times = utc_from_tai93(np.nan_to_num(seconds))
    plausible = np.abs(times - middle) <= np.timedelta64(products.GRANULE_S, "s")
    return np.where(plausible, times, middle)


def utc_from_tai93(seconds: np.ndarray) -> np.ndarray:
    """Turn seconds since 1993, which count leap seconds, into UTC, which does not."""
    times = _EPOCH + np.round(seconds * 1000).astype("timedelta64[ms]")
    return times - _SECOND * np.searchsorted(
        _LEAPS + _SECOND * np.arange(len(_LEAPS)), times, "right"
    )


def tai93_from_utc(times: np.ndarray) -> np.ndarray:
    return (times - _EPOCH) / _SECOND + np.searchsorted(_LEAPS, times, "right")
