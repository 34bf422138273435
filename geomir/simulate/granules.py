"""Writing a swath as NASA does: an L1B file, its geolocation and its cloud mask, in HDF4."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from geomir.readers.hdf4 import guarded
from geomir.readers.modis import metadata, products
from geomir.simulate.orbit import Swath

Datasets = Mapping[str, tuple[np.ndarray, Mapping[str, Any]]]

CLEAR_LAND, CLOUDY_LAND = 0b11111111, 0b11111001

_SCALES = np.array([5.3e-5, 3.3e-5, 3.8e-5, 3.4e-5, 3.9e-5, 3.5e-5, 2.8e-5])
_OFFSET = 316.9722
_BAND_DATASETS = {"EV_250_Aggr1km_RefSB": slice(0, 2), "EV_500_Aggr1km_RefSB": slice(2, 7)}
_FLAGGED = 65528
_DEAD_DETECTORS = (1, 4, 6, 9)
"""Rows of each scan in which Aqua's band 6 is flagged."""


def write_granule(
    folder: Path,
    swath: Swath,
    reflectance: np.ndarray,
    cloudy: np.ndarray | None,
    start: np.datetime64,
    *,
    prefix: str = "MYD",
) -> list[Path]:
    """Write the files of one granule, from ``(row, column, band)`` reflectance."""
    sunlit = np.moveaxis(reflectance, -1, 0) * np.cos(np.radians(swath.sza))
    counts = np.clip(np.round(sunlit / _SCALES[:, None, None] + _OFFSET), 0, None)
    counts = np.where(counts > products.LARGEST_COUNT, 65533, counts).astype(np.uint16)
    if prefix == "MYD":
        rows = np.arange(counts.shape[1]) % products.ROWS_PER_SCAN
        counts[5, np.isin(rows, _DEAD_DETECTORS)] = _FLAGGED
    bands = {
        name: (
            counts[some],
            {
                "band_names": ",".join("1234567"[some]),
                "valid_range": [0, products.LARGEST_COUNT],
                "reflectance_scales": _SCALES[some].tolist(),
                "reflectance_offsets": [_OFFSET] * len(_SCALES[some]),
            },
        )
        for name, some in _BAND_DATASETS.items()
    }
    geolocation = _geolocation(swath)
    tie = slice(products.TIE_FIRST, None, products.TIE_STEP)
    ties = {name: (values[tie, tie], about) for name, (values, about) in geolocation.items()}
    files: dict[str, Datasets] = {"021KM": bands | ties, "03": geolocation}
    if cloudy is not None:
        mask = np.zeros((6, *cloudy.shape), np.uint8)
        mask[0] = np.where(cloudy, CLOUDY_LAND, CLEAR_LAND)
        files["35_L2"] = {"Cloud_Mask": (mask.view(np.int8), {})}
    paths = [write_hdf(folder, prefix + product, start, own) for product, own in files.items()]
    _add_scan_times(paths[0], swath.scan_times)
    return paths


def write_hdf(folder: Path, short_name: str, start: np.datetime64, datasets: Datasets) -> Path:
    """Write compressed datasets under a granule's usual name, with its inventory."""
    when = pd.Timestamp(start)
    path = folder / f"{short_name}.A{when:%Y%j.%H%M}.061.simulated.hdf"
    inventory = {
        "SHORTNAME": short_name,
        "RANGEBEGINNINGDATE": f"{when:%Y-%m-%d}",
        "RANGEBEGINNINGTIME": f"{when:%H:%M:%S.%f}",
    }
    entry = '  OBJECT = {0}\n    NUM_VAL = 1\n    VALUE = "{1}"\n  END_OBJECT = {0}\n'
    core = "".join(entry.format(*item) for item in inventory.items())
    return write_datasets(path, datasets, {"CoreMetadata.0": core})


def write_datasets(path: Path, datasets: Datasets, texts: Mapping[str, str]) -> Path:
    with guarded(path):
        from pyhdf.SD import SD, SDC

        file = SD(str(path), SDC.WRITE | SDC.CREATE | SDC.TRUNC)
        for name, text in texts.items():
            setattr(file, name, text)
        for name, (values, attributes) in datasets.items():
            dataset = file.create(name, getattr(SDC, values.dtype.name.upper()), values.shape)
            dataset.setcompress(SDC.COMP_DEFLATE, 1)
            dataset[:] = np.ascontiguousarray(values)
            for key, value in attributes.items():
                if key == "_FillValue":
                    dataset.setfillvalue(value)
                else:
                    setattr(dataset, key, value)
            dataset.endaccess()
        file.end()
    return path


def _geolocation(swath: Swath) -> dict[str, tuple[np.ndarray, Mapping[str, Any]]]:
    places = {"Longitude": swath.lon, "Latitude": swath.lat}
    angles = zip(products.ANGLE_DATASETS, (swath.sza, swath.saa, swath.vza, swath.vaa), strict=True)
    return {
        **{
            name: (values.astype(np.float32), {"units": "degrees"})
            for name, values in places.items()
        },
        **{n: (np.round(v * 100).astype(np.int16), {"scale_factor": 0.01}) for n, v in angles},
    }


def _add_scan_times(path: Path, times: np.ndarray) -> None:
    seconds = metadata.tai93_from_utc(times)
    table, field = products.SCAN_TIMES
    with guarded(path):
        from pyhdf import HDF, VS  # noqa: F401  (importing VS is what enables vstart)

        file = HDF.HDF(str(path), HDF.HC.WRITE)
        tables = file.vstart()
        vdata = tables.create(table, [(field, HDF.HC.FLOAT64, 1)])
        vdata.write(seconds[:, None].tolist())
        vdata.detach()
        tables.end()
        file.close()
