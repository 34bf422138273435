"""The one training loop, for every neural model."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from geomir.errors import UsageError
from geomir.models.batches import DeviceBags
from geomir.progress import track

_FEWEST_STEPS_PER_EPOCH = 16
"""A small set is passed over several times in one epoch, so that patience means as much there."""
_AVERAGED_STEPS = 50
_LEAST_GAIN = 0.01
"""The share by which the loss must fall to renew patience."""


class Labelled(NamedTuple):
    bags: DeviceBags
    labels: Tensor


@dataclass(frozen=True)
class Schedule:
    learning_rate: float
    weight_decay: float
    batch_size: int
    resample: int
    epochs: int
    patience: int


class Outcome(NamedTuple):
    weights: dict[str, Tensor]
    epochs: int
    validation_loss: float
    losses: list[float]
    """The loss that was judged, after each epoch."""


def run(
    network: nn.Module,
    training: Labelled,
    validation: Labelled | None,
    schedule: Schedule,
    rng: np.random.Generator,
    loss_of: Callable[[Tensor, Tensor], Tensor],
) -> Outcome:
    """Train until `validation` stops improving, and give the best weights.

    What is judged and kept is a running average of the weights, which is far steadier than any
    one step's and so needs no schedule for the learning rate.
    """
    average = copy.deepcopy(network).requires_grad_(False)
    weights: list[Tensor] = list(network.parameters())
    averages: list[Tensor] = list(average.parameters())
    optimiser = torch.optim.AdamW(
        weights, schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
    )
    steps_per_pass = -(-len(training.labels) // schedule.batch_size)
    losses: list[float] = []
    best, steps = Outcome({}, 0, np.inf, losses), 0
    to_beat, deadline = np.inf, schedule.patience
    for epoch in track(range(1, schedule.epochs + 1), "Training", None):
        for _ in range(-(-_FEWEST_STEPS_PER_EPOCH // steps_per_pass)):
            for batch in training.bags.shuffled(schedule.batch_size, schedule.resample, rng):
                predictions, _ = network(batch.pixels, batch.padding)
                loss_of(predictions, training.labels[batch.bags]).backward()
                nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
                optimiser.step()
                optimiser.zero_grad()
                steps += 1
                with torch.no_grad():
                    torch._foreach_lerp_(averages, weights, 1 / min(steps, _AVERAGED_STEPS))
        judge = validation or training
        loss = float(loss_of(infer(average, judge.bags)[0], judge.labels))
        losses.append(loss)
        if loss < best.validation_loss:
            best = Outcome(copy.deepcopy(average.state_dict()), epoch, loss, losses)
        if loss < to_beat:
            to_beat, deadline = loss * (1 - _LEAST_GAIN), epoch + schedule.patience
        if epoch >= deadline:
            break
    if not best.weights:
        raise UsageError("Training diverged. Set a lower learning_rate.")
    return best


@torch.no_grad()
def infer(network: nn.Module, bags: DeviceBags) -> tuple[Tensor, Tensor]:
    """Give each bag's prediction, and each pixel's weight in it."""
    predictions = bags.features.new_empty(len(bags.counts))
    salience = bags.features.new_zeros(len(bags.features))
    for batch in bags.in_order_of_size():
        predictions[batch.bags], weights = network(batch.pixels, batch.padding)
        salience.index_add_(0, batch.rows.ravel(), weights.ravel())
    return predictions, salience
