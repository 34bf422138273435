"""Random samples of pixels that do not depend on how the work was divided.

Each pixel draws a number from the seed, its bag and its own position, and a sample is the pixels
with the lowest draws. So the samples of two granules merge into the sample of both, and a pixel
that two files share is seen to be one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from geomir.bags import ragged

_BUCKET_BITS = 6


def mix(numbers: np.ndarray) -> np.ndarray:
    """Scramble 64-bit numbers, one to one, with the finaliser of SplitMix64."""
    numbers = (numbers ^ (numbers >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    numbers = (numbers ^ (numbers >> 27)) * np.uint64(0x94D049BB133111EB)
    return numbers ^ (numbers >> 31)


def position_keys(lon: np.ndarray, lat: np.ndarray, salt: int = 0) -> np.ndarray:
    """Give each position a number, the same for those that differ only by rounding."""
    # Steps of a millimetre, whose edges avoid the round numbers that grids are made of.
    east, north = (np.floor(np.nan_to_num(v) * 1e8 + 0.35).astype(np.int64) for v in (lon, lat))
    return mix(mix(east.view(np.uint64) ^ np.uint64(salt)) + north.view(np.uint64))


def lowest(owner: np.ndarray, draw: np.ndarray, size: int | None) -> np.ndarray:
    """Find each owner's `size` lowest distinct draws, in order of owner and then of draw."""
    order = np.argsort(draw)
    order = order[np.argsort(owner[order], kind="stable")]
    owner, draw = owner[order], draw[order]
    distinct = np.ones(len(order), bool)
    distinct[1:] = (draw[1:] != draw[:-1]) | (owner[1:] != owner[:-1])
    order = order[distinct]
    starts, counts = ragged.runs(owner[distinct])
    return order if size is None else order[ragged.ranges(starts, np.minimum(counts, size))]


def shortlist(owner: np.ndarray, draw: np.ndarray, size: int | None) -> np.ndarray:
    """Find, without sorting, a few more than each ordered owner's `size` lowest draws."""
    if size is None or not len(owner):
        return np.arange(len(owner))
    _, counts = ragged.runs(owner)
    bucket = (draw >> (64 - _BUCKET_BITS)).view(np.int64)
    cells = np.repeat(np.arange(len(counts)) << _BUCKET_BITS, counts) + bucket
    below = np.bincount(cells, minlength=len(counts) << _BUCKET_BITS).reshape(len(counts), -1)
    return np.flatnonzero(bucket <= np.repeat((below.cumsum(axis=1) < size).sum(axis=1), counts))


@dataclass(frozen=True)
class Sample:
    """Pixels of several bags, in order of owner and then of draw."""

    owner: np.ndarray
    draw: np.ndarray
    features: np.ndarray
    lon: np.ndarray
    lat: np.ndarray

    @classmethod
    def empty(cls, features: int) -> "Sample":
        none = np.empty(0)
        return cls(none.astype(int), none.astype("u8"), np.empty((0, features), "f4"), none, none)

    @classmethod
    def merge(cls, parts: Sequence["Sample"], size: int | None) -> "Sample":
        filled = [part for part in parts if len(part.owner)] or parts[:1]
        if len(filled) == 1:
            return filled[0]
        joined = cls(*(np.concatenate([getattr(p, f.name) for p in filled]) for f in fields(cls)))
        return joined.take(lowest(joined.owner, joined.draw, size))

    def take(self, pixels: np.ndarray) -> "Sample":
        return Sample(*(getattr(self, field.name)[pixels] for field in fields(self)))
