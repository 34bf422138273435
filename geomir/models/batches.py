"""Dense batches of bags of like size, so that pooling is a matrix product and not a scatter.

Several networks may be trained side by side. A batch then holds as many bags for each, in turn.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from geomir import ragged
from geomir.errors import UsageError

_SIZE_SPREAD = 1.25
"""The most by which two bags that count as alike may differ in size."""


class Batch(NamedTuple):
    bags: Tensor
    rows: Tensor
    """Where each ``(bag, pixel)`` is in the flat array. Padding repeats the bag's last pixel."""
    pixels: Tensor
    padding: Tensor
    facts: Tensor


@dataclass(frozen=True, eq=False)
class DeviceBags:
    """Bags that stay on the device."""

    features: Tensor
    counts: np.ndarray
    facts: Tensor
    categories: Tensor

    @classmethod
    def put(
        cls,
        features: np.ndarray,
        counts: np.ndarray,
        facts: np.ndarray,
        device: torch.device,
        categories: np.ndarray | None = None,
    ) -> "DeviceBags":
        kinds = torch.zeros(1, dtype=torch.int64, device=device).expand(len(features))
        return cls(
            torch.as_tensor(features, device=device),
            counts,
            torch.tensor(facts, device=device),
            kinds if categories is None else torch.as_tensor(categories, device=device),
        )

    @classmethod
    def joined(cls, parts: Sequence["DeviceBags"]) -> "DeviceBags":
        if len(parts) == 1:
            return parts[0]
        features, counts, facts, kinds = zip(*(own._parts for own in parts), strict=True)
        return cls(torch.cat(features), np.concatenate(counts), torch.cat(facts), torch.cat(kinds))

    def one_by_one(self) -> "DeviceBags":
        facts = self.facts.repeat_interleave(self._spans[1] + 1, dim=0)
        return DeviceBags(self.features, np.ones(len(facts), int), facts, self.categories)

    def batch(
        self, chosen: np.ndarray, sample: int = 0, generator: torch.Generator | None = None
    ) -> Batch:
        """With a `sample`, larger bags give a new one of that size."""
        device, longest = self.features.device, int(self.counts[chosen].max())
        bags = torch.as_tensor(chosen, device=device)
        first, last = self._spans[:, bags, None]
        within = torch.arange(longest, device=device)
        if 0 < sample < longest:
            draws = torch.rand(len(bags), longest, generator=generator, device=device)
            within = (draws + (within > last)).topk(sample, largest=False, sorted=False).indices
        rows = first + torch.minimum(within, last)
        pixels = self.features.index_select(0, rows.ravel()).view(*rows.shape, -1)
        return Batch(bags, rows, pixels, within > last, self.facts[bags])

    def in_order_of_size(self, pixels: int) -> Iterator[np.ndarray]:
        """Group the bags into batches of about so many pixels, for predicting."""
        order = np.argsort(-self.counts, kind="stable")
        falling, start = -self.counts[order], 0
        while start < len(order):
            # A small batch costs more in calls than a little padding does.
            longest = -falling[start]
            alike = np.searchsorted(falling, -longest / _SIZE_SPREAD, "right") - start
            size = int(np.clip(alike, pixels // 8 // longest, pixels // longest)) or 1
            yield order[start : (start := start + size)]

    @property
    def _parts(self) -> tuple[Tensor, np.ndarray, Tensor, Tensor]:
        return self.features, self.counts, self.facts, self.categories

    @cached_property
    def _spans(self) -> Tensor:
        """Each bag's first row, and how far from it the last one is."""
        spans = np.stack([ragged.starts_of(self.counts), self.counts - 1])
        return torch.as_tensor(spans, device=self.features.device)


def dealt(
    sizes: Sequence[np.ndarray], batch_size: int, rng: np.random.Generator | None = None
) -> np.ndarray:
    """Deal each member's bags, of these sizes, into ``(step, member, place)`` positions.

    In one step all get bags of like size. A member that has fewer bags gets some of them twice.
    """
    most = max(map(len, sizes))
    steps = -(-most // batch_size)
    shares = np.arange(steps * -(-most // steps)) / (steps * -(-most // steps))
    jittered = (own * _SIZE_SPREAD ** rng.random(len(own)) if rng else own for own in sizes)
    each = [
        np.argsort(own, kind="stable")[(shares * len(own) + 1e-9).astype(int)] for own in jittered
    ]
    positions = np.reshape(each, (len(sizes), steps, -1)).swapaxes(0, 1)
    return rng.permutation(positions) if rng else positions


def choose_device(name: str) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if name == "auto":
        return torch.device(next((kind for kind, there in present.items() if there), "cpu"))
    if not present.get(name, True):
        raise UsageError(f"--device {name} is not available to PyTorch here. Use --device auto.")
    return torch.device(name)
