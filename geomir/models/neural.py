"""What the neural models share: scaling, early stopping on unseen places, and the device."""

from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field
from scipy.special import logit
from torch.nn import functional

from geomir.bags import Bags
from geomir.errors import InputError
from geomir.models import loop
from geomir.models.base import BagModel, Learned
from geomir.models.batches import DeviceBags, choose_device
from geomir.models.networks import BagNetwork
from geomir.models.scaling import Scaler, Standard
from geomir.validation import Folds


@dataclass(eq=False, repr=False, kw_only=True)
class NeuralModel(BagModel):
    """A network over bags, trained on squared error or on cross-entropy."""

    width: Annotated[int, Field(gt=0, le=4096)] = 64
    """Units in each layer."""
    layers: Annotated[int, Field(gt=0, le=32)] = 2
    """Layers of the encoder."""
    moments: Annotated[int, Field(ge=0, le=10)] = 0
    """How many of its bag's raw moments are added to each pixel's features."""
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 3e-3
    weight_decay: Annotated[float, Field(ge=0, le=100)] = 0.05
    batch_size: Annotated[int, Field(gt=0)] = 32
    epochs: Annotated[int, Field(gt=0)] = 200
    patience: Annotated[int, Field(gt=0)] = 15
    """Epochs without improvement after which training stops."""
    validation_fraction: Annotated[float, Field(ge=0, le=0.5)] = 0.2
    """The share of places that is set aside to judge when to stop."""
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    random_state: Annotated[int, Field(ge=0, lt=2**63)] = 0

    def _network(self, inputs: int) -> BagNetwork:
        raise NotImplementedError

    def _instances(self, pixels: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Turn scaled pixels into what the network reads."""
        return pixels, counts

    def _fit(self, bags: Bags) -> Learned:
        device = choose_device(self.device)
        training, validation = self._set_aside(bags)
        scaler = Scaler.fit(training.features[:], training.counts, self.moments)
        label = Standard.fit(training.labels[:, None])
        centre, spread = label.centre, training.labels.std(keepdims=True)
        if self.classifies:
            centre, spread = logit(bags.labels.mean(keepdims=True)), np.ones(1)

        def labelled(some: Bags) -> loop.Labelled:
            wanted = some.labels if self.classifies else label(some.labels)
            targets = torch.tensor(wanted, dtype=torch.float32, device=device)
            return loop.Labelled(self._on_device(some, scaler, device), targets)

        def cross_entropy(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
            return functional.binary_cross_entropy_with_logits(outputs + centre.item(), targets)

        taught, judged = labelled(training), labelled(validation) if validation else None
        outcome = loop.run(
            self._seeded_network(taught.bags),
            taught,
            judged,
            loop.Schedule(*(getattr(self, field.name) for field in fields(loop.Schedule))),
            np.random.default_rng(self.random_state),
            cross_entropy if self.classifies else functional.mse_loss,
        )
        arrays = {f"network.{k}": v.cpu().numpy() for k, v in outcome.weights.items()}
        arrays |= scaler.arrays() | {"label.centre": centre, "label.spread": spread}
        notes: dict[str, Any] = {"epochs": outcome.epochs}
        if validation and not self.classifies:
            errors = self._run(arrays, validation)[0] - validation.labels
            notes["early_stopping"] = {
                "bags": len(validation),
                "rmse": float(np.sqrt(np.mean(errors**2))),
                "rmse_of_mean": float(np.sqrt(np.mean((label.centre - validation.labels) ** 2))),
            }
        return arrays, notes

    def _predict(self, bags: Bags) -> np.ndarray:
        return self._run(self.arrays_, bags)[0]

    def _run(self, arrays: dict[str, np.ndarray], bags: Bags) -> tuple[np.ndarray, np.ndarray]:
        """Give predictions and pixel weights."""
        model = self.checked()
        inputs = model._on_device(bags, Scaler.from_arrays(arrays), choose_device(model.device))
        network = model._seeded_network(inputs)
        network.load_state_dict(
            {k: torch.tensor(arrays[f"network.{k}"]) for k in network.state_dict()}
        )
        predictions, weights = (part.cpu().numpy() for part in loop.infer(network, inputs))
        return arrays["label.centre"] + arrays["label.spread"] * predictions, weights

    def _on_device(self, bags: Bags, scaler: Scaler, device: torch.device) -> DeviceBags:
        return DeviceBags(
            *self._instances(scaler(bags.features[:], bags.counts), bags.counts), device
        )

    def _seeded_network(self, inputs: DeviceBags) -> BagNetwork:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.random_state)
            return self._network(inputs.features.shape[1]).to(inputs.features.device)

    def _set_aside(self, bags: Bags) -> tuple[Bags, Bags | None]:
        """Keep some places out of training, or some bags if there are too few places."""
        if not self.validation_fraction:
            return bags, None
        if len(bags) < 2:
            raise InputError(f"One bag is too few to train {self.name}. Add labels or rasters.")
        folds = round(1 / self.validation_fraction)
        by = "place" if len(set(Folds("place").groups(bags))) > 2 else "random"
        held = Folds(by, folds, self.random_state).assign(bags)
        # The fold nearest to the wanted size, so that one large place cannot take most of the bags.
        aside = held == np.abs(np.bincount(held) - self.validation_fraction * len(bags)).argmin()
        return bags[~aside], bags[aside]
