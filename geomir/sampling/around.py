"""Gathering the pixels around points: the one path for sites and for the cells of their maps."""

import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from geomir import ragged
from geomir.bags import Recipe
from geomir.readers.indices import feature_values
from geomir.readers.scene import Scene, masks_of, values_at
from geomir.sampling.footprints import Patch, footprints
from geomir.sampling.haul import NO_DATA, USABLE, Haul, blank, held
from geomir.sampling.sample import Members, Sample, pick, position_keys


def gather_around(
    scene: Scene, lon: np.ndarray, lat: np.ndarray, owners: np.ndarray, recipe: Recipe
) -> Haul:
    """Read, screen and sample the pixels around some points, which `owners` numbers in order."""
    # A sample depends on the seed, the scene's time, its own point and nothing else.
    salt = zlib.crc32(f"{recipe.seed} {scene['time'].values.astype('datetime64[s]')}".encode())
    keys = position_keys(lon, lat, salt + 1)
    census, sample = _Census(scene, owners), Sample.empty(len(recipe.features))
    for patch, batches in footprints(scene, lon, lat, recipe.radius_m):
        if first := next(batches, None):
            pixels = _Pixels(scene, patch, recipe)
            usable = census.screen(patch, chain([first], batches), pixels.fate)
            owner, draw, pixel = pick(usable, pixels.keys.take, keys, held(recipe))
            found = pixels.features[pixel], patch.lon[pixel], patch.lat[pixel]
            sample = Sample.merge([sample, Sample(owners[owner], draw, *found)], held(recipe))
    return Haul(census.table(), sample)


def sight(
    scene: Scene, lon: np.ndarray, lat: np.ndarray, owners: np.ndarray, recipe: Recipe
) -> Haul:
    """Find only which points a scene passes over, and when, from rough positions and no band."""
    census = _Census(scene, owners)
    for patch, batches in footprints(scene, lon, lat, recipe.radius_m, rough=True):
        for members in batches:
            census.note_rows(patch, members)
    return Haul(census.table(), Sample.empty(len(recipe.features)))


class _Pixels:
    def __init__(self, scene: Scene, patch: Patch, recipe: Recipe) -> None:
        read = partial(values_at, scene, rows=patch.rows, cols=patch.cols)
        values = feature_values(scene, [*recipe.band_names, "mask"], read)
        bands, mask = {name: values[name] for name in recipe.band_names}, values["mask"]
        self.keys = position_keys(patch.lon, patch.lat)
        self.features = np.stack(list(bands.values()), axis=1, dtype=np.float32)
        self.fate = np.where(blank(bands) & (mask == 0), len(masks_of(scene)) + 1, mask)
        """0 for a usable pixel, then the scene's masks, then no data."""


class _Census:
    """Counts each point's pixels by fate, and notes the rows that they span."""

    def __init__(self, scene: Scene, owners: np.ndarray) -> None:
        self.scene, self.owners = scene, owners
        self.fates = (USABLE, *masks_of(scene), NO_DATA)
        self.counts = np.zeros((len(owners), len(self.fates)), int)
        self.top, self.bottom = np.full(len(owners), np.iinfo(int).max), np.full(len(owners), -1)

    def note_rows(self, patch: Patch, members: Members) -> tuple[np.ndarray, np.ndarray]:
        starts, sizes = ragged.runs(members.owner)
        here, rows = members.owner[starts], patch.rows[members.pixel]
        self.top[here] = np.minimum(self.top[here], np.minimum.reduceat(rows, starts))
        self.bottom[here] = np.maximum(self.bottom[here], np.maximum.reduceat(rows, starts))
        return here, sizes

    def screen(
        self, patch: Patch, batches: Iterable[Members], fates: np.ndarray
    ) -> Iterator[Members]:
        """Count all members, and pass on the usable ones."""
        kinds = len(self.fates)
        for members in batches:
            here, sizes = self.note_rows(patch, members)
            fate = fates[members.pixel]
            cells = np.repeat(np.arange(len(here)) * kinds, sizes) + fate
            self.counts[here] += np.bincount(cells, minlength=len(here) * kinds).reshape(-1, kinds)
            yield Members(members.owner[fate == 0], members.pixel[fate == 0])

    def table(self) -> pd.DataFrame:
        seen = self.bottom >= 0
        ends = self._times(self.top[seen]), self._times(self.bottom[seen])
        columns = dict(zip(self.fates, self.counts[seen].T, strict=True))
        columns |= {"first": np.minimum(*ends), "last": np.maximum(*ends)}
        return pd.DataFrame(columns, index=self.owners[seen])

    def _times(self, rows: np.ndarray) -> np.ndarray:
        if "scan_time" in self.scene.coords:
            return self.scene["scan_time"].values[rows].astype("datetime64[ms]")
        return np.full(len(rows), self.scene["time"].values, "datetime64[ms]")
