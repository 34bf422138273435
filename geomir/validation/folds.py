"""Splitting bags so that a test says something about places and years not yet seen."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from geomir import sphere
from geomir.bags import Bags
from geomir.errors import InputError, UsageError, listing

SCHEMES = ("place", "year", "random")

_SAME_OVERPASS_S = 600


@dataclass(frozen=True)
class Folds:
    """A scikit-learn splitter over `Bags` that holds out whole places, years or single bags.

    There are never more folds than groups. Except in random folds, a training bag that shares
    ground with a test bag on the same overpass is dropped, since they hold the same pixels.
    """

    by: str = "place"
    folds: int = 5
    seed: int = 0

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
            yield np.flatnonzero(train), np.flatnonzero(test)

    def groups(self, bags: Bags) -> np.ndarray:
        if self.by == "place":
            return bags.places
        if self.by == "random":
            return bags.table["bag_id"].to_numpy(dtype=str)
        if bags.table["time"].isna().any():
            raise InputError("Some bags have no time, so years cannot be held out. Use --cv place.")
        return bags.table["time"].dt.year.to_numpy()

    def assign(self, bags: Bags) -> np.ndarray:
        """Give each bag its fold: groups in random order, each to the fold that is smallest."""
        names, group, sizes = np.unique(self.groups(bags), return_inverse=True, return_counts=True)
        if len(names) < 2:
            unit = "bag" if self.by == "random" else self.by
            raise InputError(
                f"All the bags are of one {unit}, {listing(names)}, so none can be held out. "
                "Add more, or choose another --cv."
            )
        filled, fold_of = np.zeros(min(self.folds, len(names))), np.empty(len(names), int)
        for number in np.random.default_rng(self.seed).permutation(len(names)):
            fold_of[number] = filled.argmin()
            filled[fold_of[number]] += sizes[number]
        return fold_of[group]


def overlapping(bags: Bags, test: np.ndarray) -> np.ndarray:
    """Find the other bags whose footprint meets that of a `test` bag on the same overpass."""
    shared = np.zeros(len(bags), bool)
    if not bags.recipe or "site_lon" not in bags.table:
        return shared
    reach = sphere.chord(2 * bags.recipe.radius_m)
    places = sphere.to_vectors(bags.table["site_lon"], bags.table["site_lat"])
    time = bags.table["time"].to_numpy()
    seconds = np.nan_to_num((time - np.datetime64("2000-01-01")) / np.timedelta64(1, "s"))
    # With time as a fourth axis, one box query finds the few pairs that need measuring.
    points = np.column_stack([places, seconds * reach / _SAME_OVERPASS_S])
    held, rest = np.flatnonzero(test), np.flatnonzero(~test)
    pairs = KDTree(points[held]).sparse_distance_matrix(
        KDTree(points[rest]), reach, p=np.inf, output_type="ndarray"
    )
    close = sphere.length(places[held[pairs["i"]]] - places[rest[pairs["j"]]]) < reach
    shared[rest[pairs["j"][close]]] = True
    return shared
