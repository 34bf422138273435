"""Scoring a scene as a survey would: targets found, against the false alarms that it took."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from geomir.bags import Targets
from geomir.spectral.peaks import Peaks

LEVELS = 0, 5, 10, 30
"""False alarms a scene, at which targets found are reported."""
_LISTED = 100


def distances(peaks: Peaks, targets: Targets, limit: float) -> np.ndarray:
    """Give the most rows or columns from each peak to its nearest truth, or inf beyond `limit`."""
    points = np.column_stack([peaks.row, peaks.col])
    return KDTree(targets.points).query(points, p=np.inf, distance_upper_bound=limit + 0.5)[0]


class Curve(NamedTuple):
    """Every peak within the halo of a target finds it. Every other peak is a false alarm."""

    costs: np.ndarray
    """For each target, the false alarms that score as high as it does. Infinite if it is missed."""
    hits: np.ndarray
    """Whether each peak finds a target."""

    @classmethod
    def of(cls, peaks: Peaks, targets: Targets, halo: int) -> "Curve":
        hits = np.isfinite(distances(peaks, targets, halo))
        near = peaks.take(hits)
        pairs = KDTree(targets.points).sparse_distance_matrix(
            KDTree(np.column_stack([near.row, near.col])), halo + 0.5, np.inf, "ndarray"
        )
        best = np.full(targets.number, -np.inf)
        np.maximum.at(best, targets.target[pairs["i"]], near.score[pairs["j"]])
        costs = np.searchsorted(-peaks.score[~hits], -best, side="right")
        return cls(np.where(best > -np.inf, costs, np.inf), hits)

    def found(self, false_alarms: np.ndarray) -> np.ndarray:
        return np.searchsorted(np.sort(self.costs), false_alarms, side="right")


def curve_table(scene: str, curve: Curve, pixels: int, pixel_area_m2: float) -> pd.DataFrame:
    """List every number of false alarms up to 100, and beyond that those that find a target."""
    alarms = np.union1d(np.arange(_LISTED + 1), curve.costs[curve.costs < np.inf].astype(int))
    return pd.DataFrame(
        {
            "scene": scene,
            "false_alarms": alarms,
            "found": curve.found(alarms),
            "targets": len(curve.costs),
            "false_alarms_per_m2": alarms / (pixels * pixel_area_m2),
            "false_alarms_per_pixel": alarms / pixels,
        }
    )


def found_at(table: pd.DataFrame, levels: Iterable[int] = LEVELS) -> dict[int, float]:
    """Add up the targets found over the scenes of some curves, averaging any repeats."""
    found = table.groupby(["false_alarms", "scene"])["found"].mean().groupby("false_alarms").sum()
    return {level: float(found[level]) for level in levels}


def targets_in(table: pd.DataFrame) -> int:
    return int(table.groupby("scene")["targets"].first().sum())
