"""Splitting bags so that a test says something about places and years not yet seen."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree

from geomir import sphere
from geomir.bags import Bags
from geomir.errors import InputError, UsageError, listing
from geomir.units import distance_text
from geomir.validation.overlap import overlapping

SCHEMES = ("place", "year", "blocks", "random")

_BLOCKS_A_FOLD = 6
_BUFFER = 0.1
"""Of a block's side."""
_SAME_PLACE = 0.25
"""In radii. Two sites this near have over five sixths of their ground in common."""


@dataclass(frozen=True)
class Folds:
    """A scikit-learn splitter over `Bags` that holds out places, years, blocks or single bags.

    There are never more folds than groups. Except in random folds, a training bag that shares
    pixels with a test bag is dropped. Sites that nearly coincide count as one place.
    """

    by: str = "place"
    folds: int = 5
    seed: int = 0
    block_m: float | None = None
    """The side of a block. By default, about six blocks go to a fold."""
    buffer_m: float | None = None
    """Training places this near a test place are dropped too. By default, a tenth of a block."""

    def __post_init__(self) -> None:
        if self.by not in SCHEMES:
            raise UsageError(f"--cv {self.by} is not one of {listing(SCHEMES)}.")
        if self.folds < 2:
            raise UsageError(f"--folds {self.folds} is too few. It takes at least 2.")

    def get_n_splits(self, X: Bags, y: Any = None, groups: Any = None) -> int:
        return int(self.assign(X).max()) + 1

    def split(
        self, X: Bags, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        folds = self.assign(X)
        for fold in range(folds.max() + 1):
            test = folds == fold
            train = ~test if self.by == "random" else ~test & ~overlapping(X, test)
            if self.by == "blocks":
                lon, lat = _middles(X)
                buffer = (
                    _BUFFER * self._side_m(lon, lat) if self.buffer_m is None else self.buffer_m
                )
                at = sphere.to_vectors(lon, lat)
                train &= KDTree(at[test]).query(at)[0] >= sphere.chord(buffer)
            yield np.flatnonzero(train), np.flatnonzero(test)

    def groups(self, bags: Bags) -> np.ndarray:
        if self.by == "place":
            return _distinct_places(bags)
        if self.by == "random":
            return bags.table["bag_id"].to_numpy(dtype=str)
        if self.by == "blocks":
            if bags.recipe and (self.block_m or np.inf) < 2 * bags.recipe.radius_m:
                raise UsageError(
                    f"A --block of {distance_text(self.block_m or 0)} is smaller than a bag, so it "
                    "holds out no region. A bare number is metres: write it like 200km."
                )
            lon, lat = _middles(bags)
            step = self._side_m(lon, lat) / sphere.METRES_PER_DEGREE
            row = np.floor((lat - lat.min()) / step)
            east = (lon - sphere.bounds(lon, lat)[0]) % 360
            col = np.floor(
                east * np.cos(np.radians(np.minimum(lat.min() + (row + 0.5) * step, 90))) / step
            )
            return np.unique([row, col], axis=1, return_inverse=True)[1].ravel()
        if bags.table["time"].isna().any():
            raise InputError("Some bags have no time, so years cannot be held out. Use --cv place.")
        return bags.table["time"].dt.year.to_numpy()

    def _side_m(self, lon: np.ndarray, lat: np.ndarray) -> float:
        west, south, east, north = sphere.bounds(lon, lat)
        wide, tall = (east - west) * np.cos(np.radians(lat.mean())), north - south
        blocks = _BLOCKS_A_FOLD * self.folds
        degrees = max(np.sqrt(wide * tall / blocks), max(wide, tall) / blocks)
        return self.block_m or float(degrees * sphere.METRES_PER_DEGREE) or 1

    def assign(self, bags: Bags) -> np.ndarray:
        """Give each bag its fold: groups in random order, each to the fold that is smallest.

        With classes, that is the fold that has the fewest bags of the group's own.
        """
        names, group, sizes = np.unique(self.groups(bags), return_inverse=True, return_counts=True)
        if len(names) < 2:
            unit = "bag" if self.by == "random" else self.by
            if self.by == "blocks":
                raise InputError("All the bags lie in one block. Use a smaller --block.")
            raise InputError(
                f"All the bags are of one {unit}, {listing(names)}, so none can be held out. "
                "Add more, or choose another --cv."
            )
        positive = bags.labels if bags.has_classes else np.zeros(len(bags))
        kinds = (2 * np.bincount(group, positive) > sizes).astype(int)
        filled, fold_of = np.zeros((2, min(self.folds, len(names)))), np.empty(len(names), int)
        for number in np.random.default_rng(self.seed).permutation(len(names)):
            fold_of[number] = (filled[kinds[number]] * len(bags) + filled.sum(axis=0)).argmin()
            filled[kinds[number], fold_of[number]] += sizes[number]
        return fold_of[group]


def _middles(bags: Bags) -> tuple[np.ndarray, np.ndarray]:
    """Give each bag the middle of its place, so that no block cuts a place in two."""
    if not bags.has_positions:
        raise InputError("These bags have no positions, so they form no blocks. Use --cv place.")
    at = pd.DataFrame(sphere.to_vectors(bags.table["bag_lon"], bags.table["bag_lat"]))
    return sphere.to_degrees(at.groupby(_distinct_places(bags)).transform("mean").to_numpy())


def _distinct_places(bags: Bags) -> np.ndarray:
    """Join places that are one under several names, like a plot with a new GPS fix each visit."""
    if not bags.recipe or bags.recipe.kind != "sites" or "bag_lon" not in bags.table:
        return bags.places
    names, place = np.unique(bags.places, return_inverse=True)
    positions, site = np.unique(bags.table[["bag_lon", "bag_lat"]], axis=0, return_inverse=True)
    tree, leader = KDTree(sphere.to_vectors(*positions.T)), np.full(len(positions), -1)
    # Each site joins a leader and never a follower, so a dense network does not chain into one.
    for number, vector in enumerate(tree.data):
        if leader[number] < 0:
            near = np.array(
                tree.query_ball_point(vector, sphere.chord(_SAME_PLACE * bags.recipe.radius_m))
            )
            leader[near[leader[near] < 0]] = number
    size = len(names) + len(positions)
    links = coo_array((np.ones(len(bags)), (place, len(names) + leader[site])), shape=(size, size))
    joined = csgraph.connected_components(links, directed=False)[1][: len(names)]
    return names[np.unique(joined, return_index=True)[1]][joined][place]
