"""Descriptions are plain data, which can be printed or written as JSON."""

from typing import Any

import numpy as np

About = dict[str, Any]


def spread_of(values: np.ndarray) -> About | None:
    if not len(known := values[~np.isnan(values)]):
        return None
    return {"min": float(known.min()), "mean": float(known.mean()), "max": float(known.max())}
