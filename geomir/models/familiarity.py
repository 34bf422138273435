"""Telling bags that are like some in training from bags that are like none."""

from dataclasses import dataclass

import numpy as np

from geomir import ragged
from geomir.bags import Bags
from geomir.models.encoding import facts_of
from geomir.models.scaling import Standard
from geomir.models.statistics import squared_distances

_KEPT_BAGS = 1000
_ORDINARY = 0.98
"""The share of training bags that would pass if their own place and time were unknown."""
_GAP = 3.0
"""In standard deviations, how far a bag that lacks a feature is from one that has it."""
_SAME_TIME = np.timedelta64(10, "m")


@dataclass(frozen=True)
class Familiarity:
    centre: np.ndarray
    factor: np.ndarray
    known: np.ndarray
    """The profiles of some training bags."""
    limit: np.ndarray

    @classmethod
    def fit(cls, bags: Bags, groups: np.ndarray, seed: int) -> tuple["Familiarity", np.ndarray]:
        """Also give the bags' own profiles."""
        standard = Standard.fit(bags.sample().features[:])
        # A feature that never varied is measured in tenths of its value.
        tenths = 10 / np.where(standard.centre, np.abs(standard.centre), 10)
        factor = np.where(standard.factor, standard.factor, tenths)
        profile = cls(standard.centre, factor, np.empty(0), np.empty(0)).profiles
        profiles = bags.by_chunks(profile)
        kept = np.random.default_rng(seed).permutation(len(bags))[:_KEPT_BAGS]
        times = bags.table["time"].to_numpy()[kept]
        # Bags of one overpass share their angles and their weather, which a new one will not.
        together = np.abs(times[:, None] - times) < _SAME_TIME
        related = together & ~together.all() | (groups[kept, None] == groups[kept])
        known = profiles[kept]
        nearest = np.where(related, np.inf, squared_distances(known, known)).min(axis=1)
        judged = np.sqrt(nearest[np.isfinite(nearest)])
        limit = max(np.quantile(judged, _ORDINARY), 1e-3) if len(judged) else np.inf
        return cls(standard.centre, factor, known, np.array([limit])), profiles

    def profiles(self, bags: Bags) -> np.ndarray:
        """Give each standardised feature's mean, spread and missing share, and the covariates."""
        values = Standard(self.centre, self.factor)(bags.features[:])
        means, squares, gaps = (
            np.nan_to_num(ragged.means(own, bags.counts))
            for own in (values, values**2, np.isnan(values).astype(np.float32))
        )
        spreads = np.sqrt(np.maximum(squares - means**2, 0))
        return np.hstack([means, spreads, _GAP * gaps, facts_of(bags)])

    def is_unfamiliar(self, profiles: np.ndarray) -> np.ndarray:
        parts = np.array_split(profiles, -(-len(profiles) // _KEPT_BAGS))
        nearest = [squared_distances(own, self.known).min(axis=1) for own in parts]
        return np.sqrt(np.concatenate(nearest)) > self.limit
