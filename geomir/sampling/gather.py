"""The one path by which pixels become bags, for training and for maps alike."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from geomir.bags import Bags, Recipe, ragged
from geomir.readers.scene import Scene, is_measurement, masks_of, values_at
from geomir.sampling.footprints import Members, Patch
from geomir.sampling.sample import Sample, lowest, mix, position_keys, shortlist

USABLE, NO_DATA = "usable", "no data"
TIMES = ["first", "last"]


@dataclass(frozen=True)
class Haul:
    """What some scenes hold for some bags."""

    census: pd.DataFrame
    """One row an owner: the first and last time at which it was seen, and its pixels by fate."""
    sample: Sample

    @classmethod
    def merge(cls, parts: Sequence["Haul"], recipe: Recipe) -> "Haul":
        seen = [part for part in parts if len(part.census)] or parts[:1]
        if len(seen) == 1:
            return seen[0]
        groups = pd.concat([part.census for part in seen]).groupby(level=0)
        census = groups[groups.obj.columns.drop(TIMES)].sum().astype(int)
        census = census.assign(first=groups["first"].min(), last=groups["last"].max())
        return cls(census, Sample.merge([part.sample for part in seen], _held(recipe)))

    @property
    def owners(self) -> np.ndarray:
        return self.census.index.to_numpy()

    @property
    def times(self) -> np.ndarray:
        first, last = (self.census[end].to_numpy() for end in TIMES)
        return first + (last - first) / 2

    def only(self, chosen: np.ndarray) -> "Haul":
        if chosen.all():
            return self
        pixels = np.isin(self.sample.owner, self.owners[chosen])
        return Haul(self.census[chosen], self.sample.take(pixels))

    def bags(self, recipe: Recipe) -> Bags:
        """Make a bag for each ``owner`` that has enough pixels."""
        starts, counts = ragged.runs(self.sample.owner)
        starts, counts = starts[counts >= recipe.min_pixels], counts[counts >= recipe.min_pixels]
        counts = np.minimum(counts, recipe.pixels or counts)
        table = pd.DataFrame({"owner": self.sample.owner[starts], "count": counts})
        whole = counts.sum() == len(self.sample.owner)
        kept = self.sample if whole else self.sample.take(ragged.ranges(starts, counts))
        return Bags(kept.features, table, recipe.feature_names, kept.lon, kept.lat, recipe)


def gather(
    scene: Scene,
    chosen: Iterable[tuple[Patch, Iterator[Members]]],
    owners: np.ndarray,
    keys: np.ndarray | None,
    recipe: Recipe,
) -> Haul:
    """Read, screen and sample the chosen pixels.

    `owners` numbers the bags, in rising order, and `keys` seeds the sample of each. Without keys
    nothing is read, and the haul says only which bags the scene would reach, and when.
    """
    fates = (USABLE, *masks_of(scene), NO_DATA)
    counts = np.zeros((len(owners), len(fates)), int)
    top, bottom = np.full(len(owners), np.iinfo(int).max), np.full(len(owners), -1)
    sample = Sample.empty(len(recipe.features))
    for patch, batches in chosen:
        pixels: _Pixels | None = None
        picks = []
        for members in batches:
            starts, sizes = ragged.runs(members.owner)
            here, rows = members.owner[starts], patch.rows[members.pixel]
            top[here] = np.minimum(top[here], np.minimum.reduceat(rows, starts))
            bottom[here] = np.maximum(bottom[here], np.maximum.reduceat(rows, starts))
            if keys is None:
                continue
            pixels = pixels or _Pixels.read(scene, patch, recipe, no_data=len(fates) - 1)
            fate = pixels.fate[members.pixel]
            cells = np.repeat(np.arange(len(here)) * len(fates), sizes) + fate
            counts[here] += np.bincount(cells, minlength=counts[here].size).reshape(len(here), -1)
            owner, pixel = members.owner[fate == 0], members.pixel[fate == 0]
            draw = mix(pixels.keys[pixel] ^ keys[owner])
            short = shortlist(owner, draw, _held(recipe))
            short = short[lowest(owner[short], draw[short], _held(recipe))]
            picks.append((owners[owner[short]], draw[short], pixel[short]))
        if pixels:
            owner, draw, pixel = map(np.concatenate, zip(*picks, strict=True))
            best = lowest(owner, draw, _held(recipe))
            owner, draw, pixel = owner[best], draw[best], pixel[best]
            new = Sample(owner, draw, pixels.features[pixel], patch.lon[pixel], patch.lat[pixel])
            sample = Sample.merge([sample, new], _held(recipe))
    seen = bottom >= 0
    ends = _row_times(scene, top[seen]), _row_times(scene, bottom[seen])
    columns = dict(zip(fates, counts[seen].T, strict=True))
    columns |= {"first": np.minimum(*ends), "last": np.maximum(*ends)}
    return Haul(pd.DataFrame(columns, index=owners[seen]), sample)


def bag_keys(lon: np.ndarray, lat: np.ndarray, scene: Scene, recipe: Recipe) -> np.ndarray:
    """Seed each bag's sample from the seed, its own place and the scene's time: nothing else."""
    salt = zlib.crc32(f"{recipe.seed} {scene['time'].values.astype('datetime64[s]')}".encode())
    return position_keys(lon, lat, salt + 1)


@dataclass(frozen=True)
class _Pixels:
    features: np.ndarray
    fate: np.ndarray
    """0 for a usable pixel, then the scene's masks, then no data."""
    keys: np.ndarray

    @classmethod
    def read(cls, scene: Scene, patch: Patch, recipe: Recipe, no_data: int) -> "_Pixels":
        names = recipe.feature_names
        values = values_at(scene, [*names, "mask"], patch.rows, patch.cols)
        measured = [name for name in names if is_measurement(name)] or names
        blank = np.logical_and.reduce([np.isnan(values[name]) for name in measured])
        return cls(
            np.stack([values[name] for name in names], axis=1, dtype=np.float32),
            np.where(blank & (values["mask"] == 0), no_data, values["mask"]),
            position_keys(patch.lon, patch.lat),
        )


def _held(recipe: Recipe) -> int | None:
    """Give how many pixels of a bag it takes to fill it, and to know that it has enough."""
    return recipe.pixels and max(recipe.pixels, recipe.min_pixels)


def _row_times(scene: Scene, rows: np.ndarray) -> np.ndarray:
    if "scan_time" in scene.coords:
        return scene["scan_time"].values[rows].astype("datetime64[ms]")
    return np.full(len(rows), scene["time"].values, "datetime64[ms]")
