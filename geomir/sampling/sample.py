"""Random samples of pixels that do not depend on how the work was divided.

Each pixel draws a number from the seed, its bag and its own position, and a sample is the pixels
with the lowest draws. So the samples of two granules merge into the sample of both, and a pixel
that two files share is seen to be one.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from geomir import ragged

_BUCKET_BITS = 6


class Members(NamedTuple):
    """Pixels of one flat array, each with a bag that it may go into. `owner` never decreases."""

    owner: np.ndarray
    pixel: np.ndarray


class Picks(NamedTuple):
    """Chosen pixels, in order of owner and then of draw."""

    owner: np.ndarray
    draw: np.ndarray
    pixel: np.ndarray

    def take(self, which: np.ndarray | slice) -> "Picks":
        return Picks(*(part[which] for part in self))


def pick(
    batches: Iterable[Members],
    pixel_keys: Callable[[np.ndarray], np.ndarray],
    bag_keys: np.ndarray,
    size: int | None,
) -> Picks:
    """Choose `size` members of each bag at random, or else all, in the order of their keys."""
    parts = [Picks(np.empty(0, int), np.empty(0, np.uint64), np.empty(0, int))]
    for owner, pixel in batches:
        picks = Picks(owner, pixel_keys(pixel), pixel)
        if size:
            picks = picks._replace(draw=mix(picks.draw ^ bag_keys[owner]))
            picks = picks.take(shortlist(owner, picks.draw, size))
        parts.append(picks)
    picks = Picks(*map(np.concatenate, zip(*parts, strict=True)))
    return picks.take(lowest(picks.owner, picks.draw, size))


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


def lowest(owner: np.ndarray, draw: np.ndarray, size: int | None) -> np.ndarray | slice:
    """Find each owner's `size` lowest distinct draws, in order of owner and then of draw."""
    order: np.ndarray | slice = slice(None)
    # Pixels often come in order already, or in ordered pieces, and sorting is the dear part.
    if not _ascending(owner, draw).all():
        order = np.argsort(owner, kind="stable")
        if not (ascending := _ascending(owner[order], draw[order])).all():
            counts = ragged.runs(owner[order])[1]
            # NumPy sorts numbers of 16 bits in linear time.
            run = np.repeat(np.arange(len(counts), dtype=np.min_scalar_type(len(counts))), counts)
            mixed = np.flatnonzero(np.bincount(run[1:][~ascending], minlength=len(counts))[run])
            by_draw = mixed[np.argsort(draw[order[mixed]])]
            order[mixed] = order[by_draw[np.argsort(run[by_draw], kind="stable")]]
            order = order[np.append(True, _ascending(owner[order], draw[order]))]
    if size is None:
        return order
    starts, counts = ragged.runs(owner[order])
    firsts = ragged.ranges(starts, np.minimum(counts, size))
    return firsts if isinstance(order, slice) else order[firsts]


def _ascending(owner: np.ndarray, draw: np.ndarray) -> np.ndarray:
    return np.where(owner[1:] == owner[:-1], draw[1:] > draw[:-1], owner[1:] > owner[:-1])


def shortlist(owner: np.ndarray, draw: np.ndarray, size: int) -> np.ndarray:
    """Find, without sorting, a few more than each ordered owner's `size` lowest draws."""
    _, counts = ragged.runs(owner)
    bucket = (draw >> (64 - _BUCKET_BITS)).view(np.int64)
    cells = np.repeat(np.arange(len(counts)) << _BUCKET_BITS, counts) + bucket
    below = np.bincount(cells, minlength=len(counts) << _BUCKET_BITS).reshape(-1, 1 << _BUCKET_BITS)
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

    def take(self, pixels: np.ndarray | slice) -> "Sample":
        return Sample(*(ragged.take(getattr(self, field.name), pixels) for field in fields(self)))
