"""What a bag store holds."""

import json
from pathlib import Path
from typing import Any

FORMAT_VERSION = 2
"""2 added covariates, photos and categories. A store of format 1 is one that has none."""
VERSION_KEY = "geomir_format"

PIXEL_ARRAYS = ("features", "lon", "lat")
"""What every store has for each instance."""
SECOND_DIMENSION = {"features": "feature", "crops": "left_top_right_bottom"}
TIME_UNIT = "datetime64[ms]"

ATTRIBUTES: dict[str, dict[str, Any]] = {
    "count": {"sample_dimension": "instance", "long_name": "number of pixels in the bag"},
    "time": {"units": "milliseconds since 1970-01-01", "calendar": "proleptic_gregorian"},
    "lon": {"units": "degrees_east"},
    "lat": {"units": "degrees_north"},
    "bag_lon": {"units": "degrees_east"},
    "bag_lat": {"units": "degrees_north"},
    "coverage": {"long_name": "share of the zone that the rasters cover"},
    "readings": {"long_name": "number of readings averaged into the label"},
}


def covariate_array(number: int) -> str:
    """Name it by its position, since not every name of a column can be that of a folder."""
    return f"covariate_{number}"


def is_store(path: Path) -> bool:
    """Tell whether a folder was written by geomir, even if it has been damaged since."""
    try:
        return VERSION_KEY in json.loads((path / "zarr.json").read_bytes())["attributes"]
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return False
