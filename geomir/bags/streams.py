"""Rows of bags that stay on disk, because there are too many to hold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from geomir import ragged

_FEWEST_BLOCKS, _MOST_BLOCKS = 4, 16
"""In a part. More of them mix better, but a block smaller than a chunk decodes all of it."""


@dataclass(frozen=True, eq=False)
class Streamed:
    """Some bags of a stored array. Choosing among them reads nothing."""

    stored: Any
    starts: np.ndarray
    counts: np.ndarray
    part: int
    """How many rows may be in memory at a time."""
    change: Callable[[np.ndarray], np.ndarray] = np.asarray
    """What is done to rows as they are read."""

    @property
    def shape(self) -> tuple[int, ...]:
        return int(self.counts.sum()), *self.change(self.stored[:0]).shape[1:]

    def of_bags(self, chosen: np.ndarray) -> "Streamed":
        return replace(self, starts=self.starts[chosen], counts=self.counts[chosen])

    def __getitem__(self, rows: Any) -> np.ndarray:
        """Read all the bags, a block of the store at a time."""
        like = self.change(self.stored[:0])
        values = np.empty((self.counts.sum(), *like.shape[1:]), like.dtype)
        places = ragged.starts_of(self.counts)
        for own in self._blocks():
            starts, counts = self.starts[own], self.counts[own]
            block = self.stored[starts.min() : (starts + counts).max()]
            wanted = block.take(ragged.ranges(starts - starts.min(), counts), axis=0)
            values[ragged.ranges(places[own], counts)] = self.change(wanted)
        return values[rows]

    def shuffled_parts(self, rng: np.random.Generator) -> list[np.ndarray]:
        """Deal whole blocks into parts that fit, so that each part is a mixture of the store."""
        blocks = self._blocks()
        parts = min(-(-self.counts.sum() // self.part), len(blocks))
        dealt = np.array_split(rng.permutation(len(blocks)), parts)
        return [np.sort(np.concatenate([blocks[n] for n in own])) for own in dealt]

    def _blocks(self) -> list[np.ndarray]:
        whole_chunks = self.part // getattr(self.stored, "chunk_rows", 1)
        blocks = np.clip(whole_chunks, _FEWEST_BLOCKS, _MOST_BLOCKS)
        return ragged.groups(self.starts // -(-self.part // blocks))


def joined(parts: Sequence[Any]) -> Any:
    """Put rows one after another. Those of one store, which are changed alike, stay on disk."""
    if not all(isinstance(own, Streamed) and own.stored is parts[0].stored for own in parts):
        return np.concatenate([own[:] for own in parts])
    starts, counts = np.concatenate([[own.starts, own.counts] for own in parts], axis=1)
    return replace(parts[0], starts=starts, counts=counts)
