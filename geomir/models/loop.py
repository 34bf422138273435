"""The one training loop, for every neural model, and for any number of them side by side."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from geomir import journal
from geomir.errors import UsageError
from geomir.models.batches import dealt
from geomir.models.layers import Weights
from geomir.models.lessons import Load, Loads, Pupil
from geomir.models.losses import Objective
from geomir.models.memory import shrinking
from geomir.models.networks import BagNetwork
from geomir.progress import track

_FEWEST_STEPS_PER_EPOCH = 16
"""A small set is passed over several times in one epoch, so that patience means as much there."""
_AVERAGED_STEPS = 50
_LEAST_GAIN = 0.01
"""The share by which the loss must fall to renew patience."""
_VALUES_PER_STEP = {"cpu": 1 << 19, "gpu": 1 << 26}
"""In one layer, of all the networks that run as one. A processor's cache holds no more."""
_CHECKPOINT_S = 5


@dataclass(frozen=True)
class Schedule:
    learning_rate: float
    weight_decay: float
    batch_size: int
    resample: int
    epochs: int
    patience: int
    mixed_precision: bool


class Outcome(NamedTuple):
    weights: dict[str, np.ndarray]
    epochs: int
    losses: np.ndarray
    """The loss that was judged, after each epoch."""


@dataclass(frozen=True)
class Course:
    """All that the networks which are trained together have in common."""

    network: BagNetwork
    schedule: Schedule
    objective: Objective
    device: torch.device

    def __call__(self, pupils: Sequence[Pupil]) -> list[Outcome]:
        """Train as many at a time as fit. If even one does not, the batch shrinks."""
        pixels = min(pupils[0].lesson.bags.counts.mean(), self.schedule.resample or np.inf)
        values = self.schedule.batch_size * pixels * self.network.shape.width
        most = _VALUES_PER_STEP["cpu" if self.device.type == "cpu" else "gpu"] // values
        # A streamed store is read once for all its pupils.
        most = len(pupils) if pupils[0].lesson.bags.is_streamed else np.clip(most, 1, len(pupils))
        return shrinking(partial(self._in_groups, pupils), int(most) * self.schedule.batch_size)

    def _in_groups(self, pupils: Sequence[Pupil], bags_per_step: int) -> list[Outcome]:
        size = min(bags_per_step, self.schedule.batch_size)
        course = replace(self, schedule=replace(self.schedule, batch_size=size))
        groups = np.array_split(np.arange(len(pupils)), -(-len(pupils) // (bags_per_step // size)))
        return [own for group in groups for own in _Run(course, [pupils[n] for n in group])()]


class _Run:
    """Trains until the bags set aside stop improving, and gives the best weights.

    What is judged and kept is a running average of the weights, which is far steadier than any
    one step's and so needs no schedule for the learning rate.
    """

    def __init__(self, course: Course, pupils: Sequence[Pupil]) -> None:
        self.course, self.pupils, self.loads = course, pupils, Loads(pupils)
        self.layout, schedule = Weights(course.network), course.schedule
        marks = ((own.seed, own.aside, own.lesson.targets, own.lesson.bags.table) for own in pupils)
        self.notes = journal.current.get().of(
            schedule, course.objective, str(course.network), course.network.shape
        )
        self.notes = self.notes.of(*(part for mark in marks for part in mark))
        first = np.stack([self.layout.drawn(own.seed) for own in pupils])
        self.state = self.notes.recall() or {
            # The weights, Adam's two moments, the average, and the best average so far.
            "rows": np.stack([first, 0 * first, 0 * first, first, first]),
            "losses": np.empty((0, len(pupils))),
            "to_beat": np.full(len(pupils), np.inf),
            "deadline": np.full(len(pupils), min(schedule.patience, schedule.epochs)),
            "steps": np.zeros((), int),
        }

    def __call__(self) -> list[Outcome]:
        state, kept = self.state, time.monotonic()
        epochs = range(len(state["losses"]) + 1, self.course.schedule.epochs + 1)
        for epoch in track(epochs, "Training", None):
            if not len(alive := np.flatnonzero(state["deadline"] >= epoch)):
                break
            self._note(epoch, alive, self._epoch(epoch, alive))
            if time.monotonic() - kept >= _CHECKPOINT_S:
                self.notes.keep(state)
                kept = time.monotonic()
        self.notes.keep(state)
        outcomes = []
        for row, losses, deadline in zip(
            state["rows"][-1], state["losses"].T, state["deadline"], strict=True
        ):
            if np.isinf(losses.min()):
                raise UsageError("Training diverged. Set a lower learning_rate.")
            outcomes.append(
                Outcome(self.layout.named(row), int(losses.argmin()) + 1, losses[:deadline])
            )
        return outcomes

    def _epoch(self, epoch: int, alive: np.ndarray) -> np.ndarray:
        """Give the losses. Each part of a streamed store is judged while it is in memory."""
        course, pupils = self.course, [self.pupils[n] for n in alive]
        rng = np.random.default_rng([self.pupils[0].seed, epoch])
        generator = torch.Generator(course.device).manual_seed(int(rng.integers(1 << 62)))
        rows = torch.tensor(self.state["rows"][:-1, alive], device=course.device).contiguous()
        most = max((~own.aside).sum() for own in pupils)
        passes = -(-_FEWEST_STEPS_PER_EPOCH // -(-most // course.schedule.batch_size))
        totals = np.zeros((2, len(pupils)))
        for load in self.loads(rng):
            course.network.generator = generator
            self._teach(load, pupils, rows, passes, rng)
            course.network.generator = None
            if present := np.flatnonzero(load.seats(pupils, judged=True).numbers).tolist():
                self.layout.lend(rows[3, present])
                seats = load.seats([pupils[n] for n in present], judged=True)
                totals[:, present] += course.objective.judge(
                    course.network, load, seats, course.schedule.batch_size
                )
        self.state["rows"][:-1, alive] = rows.cpu().numpy()
        return np.nan_to_num(totals[0] / totals[1], nan=np.inf, posinf=np.inf)

    def _teach(
        self,
        load: Load,
        pupils: Sequence[Pupil],
        rows: Tensor,
        passes: int,
        rng: np.random.Generator,
    ) -> None:
        course, schedule = self.course, self.course.schedule
        seats, weights = load.seats(pupils, judged=False), self.layout.lend(rows[0], learning=True)
        sizes, state = seats.sizes(load.bags.counts), tuple(rows)
        for _ in range(passes if seats.numbers.all() else 0):
            for step in seats.of(dealt(sizes, schedule.batch_size, rng)):
                with torch.autocast(course.device.type, torch.bfloat16, schedule.mixed_precision):
                    loss = course.objective(course.network, load, seats, step, rng)
                slopes = torch.autograd.grad(loss, weights, materialize_grads=True)
                flat = torch.cat([own.reshape(len(pupils), -1) for own in slopes], 1)
                self._step(flat.detach(), *state)

    def _step(
        self, slopes: Tensor, weights: Tensor, mean: Tensor, square: Tensor, average: Tensor
    ) -> None:
        """AdamW, with each network's gradient clipped to a length of 1 by itself."""
        self.state["steps"] += 1
        steps, rate = int(self.state["steps"]), self.course.schedule.learning_rate
        slopes /= slopes.norm(dim=1, keepdim=True).clamp_(min=1)
        mean.lerp_(slopes, 0.1)
        square.lerp_(slopes.square_(), 0.001)
        spread = (square / (1 - 0.999**steps)).sqrt_().add_(1e-8)
        weights.mul_(1 - rate * self.course.schedule.weight_decay)
        weights.addcdiv_(mean, spread, value=-rate / (1 - 0.9**steps))
        average.lerp_(weights, 1 / min(steps, _AVERAGED_STEPS))

    def _note(self, epoch: int, alive: np.ndarray, judged: np.ndarray) -> None:
        state, schedule = self.state, self.course.schedule
        losses = np.full(len(self.pupils), np.inf)
        losses[alive] = judged
        best = losses < state["losses"].min(axis=0, initial=np.inf)
        gained = losses < state["to_beat"]
        state["rows"][-1, best] = state["rows"][-2, best]
        state["to_beat"][gained] = losses[gained] * (1 - _LEAST_GAIN)
        state["deadline"][gained] = min(epoch + schedule.patience, schedule.epochs)
        state["losses"] = np.vstack([state["losses"], losses])
