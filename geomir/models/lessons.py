"""The bags that networks learn from, brought to the device all at once or a part at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from geomir import ragged
from geomir.bags import Bags
from geomir.lookahead import ahead
from geomir.models.batches import DeviceBags
from geomir.models.rules import Peers


@dataclass(frozen=True, eq=False)
class Lesson:
    """The training bags of one model."""

    bags: Bags
    targets: np.ndarray
    offset: float
    """What is added to the network's outputs before they meet the targets."""
    peers: Sequence[Peers]
    put: Callable[[Bags], DeviceBags]


class Pupil(NamedTuple):
    """One network to train."""

    lesson: Lesson
    aside: np.ndarray
    """Marks the bags that it is judged on, and never sees."""
    seed: int


class Seats(NamedTuple):
    """Which bags of a load each pupil has, pupil after pupil."""

    bags: np.ndarray
    numbers: np.ndarray
    peers: Sequence[Peers]

    def sizes(self, counts: np.ndarray) -> list[np.ndarray]:
        return np.split(counts[self.bags], np.cumsum(self.numbers)[:-1])

    def of(self, positions: np.ndarray) -> np.ndarray:
        """Turn positions among each pupil's own bags, as ``(..., pupil, place)``, into seats."""
        return positions + ragged.starts_of(self.numbers)[:, None]


class Load:
    """Some bags of each lesson, on the device."""

    def __init__(self, parts: dict[Lesson, np.ndarray]) -> None:
        self._parts = parts
        firsts = ragged.starts_of(np.array(list(map(len, parts.values()))))
        self._firsts = dict(zip(parts, firsts, strict=True))
        self.bags = DeviceBags.joined(
            [own.put(own.bags[which].load()) for own, which in parts.items()]
        )
        self.targets = self._on_device([own.targets[which] for own, which in parts.items()])
        self.offsets = self._on_device(
            [np.full(len(part), own.offset) for own, part in parts.items()]
        )

    def seats(self, pupils: Sequence[Pupil], *, judged: bool) -> Seats:
        """A pupil with no bags set aside is judged on those that it is taught."""
        bags, positions = [], []
        for lesson, aside, _ in pupils:
            which = self._parts[lesson]
            own = np.flatnonzero(aside[which] == (judged and aside.any()))
            bags.append(own + self._firsts[lesson])
            positions.append(which[own])
        alike = () if judged else zip(*(own.lesson.peers for own in pupils), strict=True)
        peers = [Peers.apart(own, positions) for own in alike]
        return Seats(np.concatenate(bags), np.array(list(map(len, bags))), peers)

    def _on_device(self, values: list[np.ndarray]) -> Tensor:
        return torch.tensor(
            np.concatenate(values), dtype=torch.float32, device=self.bags.facts.device
        )


class Loads:
    """Lessons in memory make one load, which is kept. A streamed one is read anew each epoch."""

    def __init__(self, pupils: Sequence[Pupil]) -> None:
        self._lessons = list(dict.fromkeys(own.lesson for own in pupils))

    def __call__(self, rng: np.random.Generator) -> Iterator[Load]:
        lesson = self._lessons[0]
        if not lesson.bags.is_streamed:
            return iter([self._whole])
        parts = ({lesson: part} for part in lesson.bags.shuffled_parts(rng))
        return ahead(Load, parts, threads=1, depth=1)

    @cached_property
    def _whole(self) -> Load:
        return Load({own: np.arange(len(own.bags)) for own in self._lessons})
