"""What the neural models share: scaling, early stopping on unseen places, and the device."""

from dataclasses import dataclass, fields, replace
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field
from scipy.special import logit
from torch.nn import functional

from geomir.bags import Bags
from geomir.models import loop
from geomir.models.base import BagModel, Learned
from geomir.models.batches import DeviceBags, choose_device
from geomir.models.inputs import BagsLike
from geomir.models.networks import BagNetwork
from geomir.models.packing import Arrays, under, within
from geomir.models.scaling import Scaler
from geomir.validation import set_aside


@dataclass(eq=False, repr=False, kw_only=True)
class NeuralModel(BagModel):
    """A network over bags, trained on squared error or on cross-entropy."""

    stops_early = True

    width: Annotated[int, Field(gt=0, le=4096)] = 64
    """Units in each layer."""
    layers: Annotated[int, Field(gt=0, le=32)] = 2
    """Layers of the encoder."""
    moments: Annotated[int, Field(ge=0, le=10)] = 0
    """How many of its bag's raw moments are added to each pixel's features."""
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 3e-3
    weight_decay: Annotated[float, Field(ge=0, le=100)] = 0.05
    batch_size: Annotated[int, Field(gt=0)] = 32
    resample: Annotated[int, Field(ge=0)] = 0
    """How many of a bag's pixels are drawn anew for each step. 0 is all of them."""
    ensemble: Annotated[int, Field(gt=0, le=100)] = 1
    """How many networks are averaged. Each sets other places aside."""
    epochs: Annotated[int, Field(gt=0)] = 200
    patience: Annotated[int, Field(gt=0)] = 15
    """Epochs without improvement after which training stops."""
    validation_fraction: Annotated[float, Field(ge=0, le=0.5)] = 0.2
    """The share of places that is set aside to judge when to stop."""
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"

    def _network(self, inputs: int) -> BagNetwork:
        raise NotImplementedError

    def _instances(self, pixels: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Turn scaled pixels into what the network reads."""
        return pixels, counts

    def _fit(self, bags: Bags) -> Learned:
        device, held_out = choose_device(self.device), np.full(len(bags), np.nan)
        scaler, spread = Scaler.fit(bags.features[:], bags.counts, self.moments), bags.labels.std()
        centre = bags.labels.mean(keepdims=True)
        centre, spread = (logit(centre), 1) if self.classifies else (centre, spread)
        shared = scaler.arrays() | {
            "label.centre": centre,
            "label.spread": np.array([spread], float),
        }
        targets = bags.labels if self.classifies else (bags.labels - centre) / (spread or 1)

        def labelled(which: np.ndarray) -> loop.Labelled:
            wanted = torch.tensor(targets[which], dtype=torch.float32, device=device)
            return loop.Labelled(self._on_device(bags[which], scaler, device), wanted)

        def cross_entropy(outputs: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
            return functional.binary_cross_entropy_with_logits(outputs + centre.item(), wanted)

        arrays, epochs = dict(shared), []
        for member in range(self.ensemble):
            aside = np.zeros(len(bags), bool)
            if self.validation_fraction:
                aside = set_aside(bags, self.validation_fraction, self.random_state, member)
            taught, judged = labelled(~aside), labelled(aside) if aside.any() else None
            outcome = loop.run(
                self._seeded_network(taught.bags, member),
                taught,
                judged,
                loop.Schedule(*(getattr(self, field.name) for field in fields(loop.Schedule))),
                np.random.default_rng([self.random_state, member]),
                cross_entropy if self.classifies else functional.mse_loss,
            )
            weights = {name: own.cpu().numpy() for name, own in outcome.weights.items()}
            arrays |= under(f"network{member}", weights) | {"losses": np.array(outcome.losses)}
            epochs.append(outcome.epochs)
            if judged:
                held_out[aside] = self._run(shared | under("network0", weights), bags[aside])[0]
        return Learned(
            arrays, {"epochs": max(epochs)}, held_out if self.validation_fraction else None
        )

    def _stand_in(self) -> BagModel:
        return replace(self, ensemble=1)

    def _predict(self, bags: Bags) -> np.ndarray:
        return self._run(self.arrays_, bags)[0]

    def _run(
        self, arrays: Arrays, bags: Bags, alone: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the members' mean predictions and pixel weights. `alone` makes each pixel a bag."""
        model = self.checked()
        inputs = model._on_device(bags, Scaler.from_arrays(arrays), choose_device(model.device))
        each = inputs.one_by_one() if alone else inputs
        network, results = model._seeded_network(inputs, 0), []
        for member in range(model.ensemble):
            if not (weights := within(f"network{member}", arrays)):
                break
            network.load_state_dict({name: torch.tensor(own) for name, own in weights.items()})
            results.append([part.cpu().numpy() for part in loop.infer(network, each)])
        predictions, salience = (np.mean(part, axis=0) for part in zip(*results, strict=True))
        return arrays["label.centre"] + arrays["label.spread"] * predictions, salience

    def _on_device(self, bags: Bags, scaler: Scaler, device: torch.device) -> DeviceBags:
        return DeviceBags(
            *self._instances(scaler(bags.features[:], bags.counts), bags.counts), device
        )

    def _seeded_network(self, inputs: DeviceBags, member: int) -> BagNetwork:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.random_state + member)
            return self._network(inputs.features.shape[1]).to(inputs.features.device)


@dataclass(eq=False, repr=False, kw_only=True)
class WeighingModel(NeuralModel):
    """A network that learns which pixels to trust."""

    def salience(self, X: BagsLike) -> np.ndarray:
        """Give each pixel's weight, bag after bag. A bag's weights add up to 1."""
        weights = (self._run(self.arrays_, chunk)[1] for chunk in self._chunks(X))
        return np.concatenate([np.empty(0, np.float32), *weights])
