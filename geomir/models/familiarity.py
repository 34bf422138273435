"""Telling bags that are like some in training from bags that are like none."""

from dataclasses import dataclass

import numpy as np

from geomir.bags import Bags, ragged
from geomir.models.scaling import Standard
from geomir.models.statistics import squared_distances

_KEPT_BAGS = 1000
_ORDINARY = 0.98
"""The share of training bags that would pass if their own place and time were unknown."""


@dataclass(frozen=True)
class Familiarity:
    centre: np.ndarray
    factor: np.ndarray
    known: np.ndarray
    """The standardised means of some training bags."""
    limit: np.ndarray

    @classmethod
    def fit(cls, bags: Bags, groups: np.ndarray, seed: int) -> tuple["Familiarity", np.ndarray]:
        """Also give each training bag's novelty, judged by other places and times."""
        standard = Standard.fit(bags.features[:])
        means = cls(standard.centre, standard.factor, np.empty(0), np.empty(0)).means(bags)
        kept = np.random.default_rng(seed).permutation(len(bags))[:_KEPT_BAGS]
        # Bags of one overpass share their angles and their weather, which a new one will not.
        times, nearest = bags.table["time"].to_numpy(), np.empty(len(bags))
        for own in np.array_split(np.arange(len(bags)), -(-len(bags) // _KEPT_BAGS)):
            same = np.abs(times[own, None] - times[kept]) < np.timedelta64(10, "m")
            same = same & ~same.all(axis=1, keepdims=True) | (groups[own, None] == groups[kept])
            nearest[own] = np.where(same, np.inf, squared_distances(means[own], means[kept])).min(
                axis=1
            )
        judged = np.sqrt(nearest[np.isfinite(nearest)])
        limit = max(np.quantile(judged, _ORDINARY), 1e-3) if len(judged) else np.inf
        novelty = np.sqrt(np.where(np.isfinite(nearest), nearest, 0)) / limit
        return cls(standard.centre, standard.factor, means[kept], np.array([limit])), novelty

    def means(self, bags: Bags) -> np.ndarray:
        means = ragged.means(bags.features[:], bags.counts)
        return np.nan_to_num(Standard(self.centre, self.factor)(means))

    def novelty(self, means: np.ndarray) -> np.ndarray:
        """Give the distance to the nearest training bag. Above 1, a bag is unfamiliar."""
        parts = np.array_split(means, -(-len(means) // _KEPT_BAGS))
        nearest = [squared_distances(own, self.known).min(axis=1) for own in parts]
        return np.sqrt(np.concatenate(nearest)) / self.limit
