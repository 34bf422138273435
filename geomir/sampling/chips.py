"""Chips: small squares of pixels at the truth, and at the anomalies that are not it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from geomir import ragged
from geomir.bags import Bags, Origin, Recipe, Tally, Targets
from geomir.errors import InputError
from geomir.readers.scene import is_swath, positions
from geomir.sampling.cubes import SceneCube
from geomir.spectral import Background, Scanner
from geomir.spectral.peaks import Peaks
from geomir.spectral.scanning import usable
from geomir.validation.detections import Curve, distances

NO_DATA = "with no data in some band"


def background_of(cube: SceneCube, scanner: Scanner, left_out: Tally) -> Background:
    background = scanner.background(cube)
    if background.pixels < 2:
        raise InputError(
            f"{cube.label} has under 2 pixels with data in every band. Check --nodata and --bands."
        )
    if background.pixels <= cube.shape[2] + 1:
        raise InputError(
            f"{cube.label} has {background.pixels} usable pixels for {cube.shape[2]} bands, so all "
            "would be equally anomalous. Use a larger scene, fewer --bands, or --bin."
        )
    left_out.add("pixel", NO_DATA, cube.shape[0] * cube.shape[1] - background.pixels)
    return background


def squares(
    rows: np.ndarray, cols: np.ndarray, radius: int, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """List the owner, row and column of each pixel near some centres, as far as the edges."""
    down, across = np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1)
    row, col = rows[:, None] + down, cols[:, None] + across
    inside = (row >= 0) & (row < shape[0]) & (col >= 0) & (col < shape[1])
    return np.nonzero(inside)[0], row[inside], col[inside]


def imaged(targets: Targets, cube: SceneCube, scanner: Scanner, left_out: Tally) -> Targets:
    """Drop the targets that lie in the fill around a flight line, which nothing could find."""
    owner, rows, cols = squares(targets.row, targets.col, 1, cube.shape)
    pixels, back = np.unique(rows * cube.shape[1] + cols, return_inverse=True)
    seen = usable(scanner.gather(cube, *np.divmod(pixels, cube.shape[1])))[back]
    kept = np.bincount(targets.target[owner], seen, targets.number) > 0
    left_out.add("target", "where a scene has no data", (~kept).sum())
    return targets.only(kept)


@dataclass(frozen=True)
class Chipper:
    recipe: Recipe
    scanner: Scanner
    left_out: Tally

    def bags(self, name: str, cube: SceneCube, origin: Origin, peaks: Peaks, halo: int) -> Bags:
        assert self.recipe.chipping
        table = self._centres(origin.targets, peaks, halo)
        owner, rows, cols = squares(
            table["row"].to_numpy(),
            table["col"].to_numpy(),
            self.recipe.chipping.chip // 2,
            cube.shape,
        )
        features = self.scanner.gather(cube, rows, cols)
        whole = usable(features)
        table["count"] = np.bincount(owner[whole], minlength=len(table))
        enough = (table["count"] >= self.recipe.min_pixels).to_numpy()
        self.left_out.add(
            "chip", f"with under {self.recipe.min_pixels} usable pixels", (~enough).sum()
        )
        kept, table = whole & enough[owner], table[enough].reset_index(drop=True)
        ids = [f"{name}/{row}/{col}" for row, col in zip(table["row"], table["col"], strict=True)]
        time = np.full(len(ids), cube.scene["time"].values, "datetime64[ms]")
        about = pd.DataFrame({"bag_id": pd.array(ids, "str"), "place": name, "time": time})
        table = about.join(table).assign(scene=name)
        table["bag_lon"], table["bag_lat"] = lon_lat(
            cube, table["row"].to_numpy(), table["col"].to_numpy()
        )
        lon, lat = lon_lat(cube, rows[kept], cols[kept])
        names = self.recipe.feature_names
        return Bags(features[kept], table, names, lon, lat, self.recipe, scenes={name: origin})

    def _centres(self, targets: Targets, peaks: Peaks, halo: int) -> pd.DataFrame:
        chipping = self.recipe.chipping
        assert chipping
        reach = halo + chipping.chip // 2
        apart = distances(peaks, targets, reach)
        negative = np.flatnonzero(apart > reach)[: chipping.negatives]
        if chipping.positives == "truth":
            positive = _middles(targets)
        else:
            # Both classes pass the same threshold: that of the last negative.
            passed = slice(negative[-1] + 1 if len(negative) == chipping.negatives else None)
            peaks_passed, apart = peaks.take(passed), apart[passed]
            positive = np.column_stack(peaks_passed.take(apart <= halo)[:2])
            lost = np.isinf(Curve.of(peaks_passed, targets, halo).costs)
            self.left_out.add("target", "that the prescreen lost", lost.sum())
            doubtful = (apart > halo) & (apart <= reach)
            self.left_out.add("peak", "neither at a target nor clear of it", doubtful.sum())
        centres = np.vstack([positive, np.column_stack(peaks.take(negative)[:2])], dtype=np.int64)
        labels = np.repeat([1.0, 0.0], [len(positive), len(negative)])
        table = pd.DataFrame({"label": labels, "row": centres[:, 0], "col": centres[:, 1]})
        return table.drop_duplicates(ignore_index=True)


def lon_lat(cube: SceneCube, rows: np.ndarray, cols: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the positions of pixels, which are NaN in a scene that is not georeferenced."""
    if len(rows) and (cube.placement or is_swath(cube.scene)):
        return positions(cube.scene, rows, cols)
    return np.full(len(rows), np.nan), np.full(len(rows), np.nan)


def _middles(targets: Targets) -> np.ndarray:
    """Give each target's pixel that is nearest to its centroid."""
    if not targets.number:
        return targets.points
    counts = np.bincount(targets.target)
    offsets = targets.points - ragged.means(targets.points, counts)[targets.target]
    return targets.points[ragged.argmax(-np.vecdot(offsets, offsets), counts)]
