"""Letting every job take either an object or the path of one."""

import copy
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from geomir.bags import Bags
from geomir.errors import InputError, UsageError, listing
from geomir.files import PathLike
from geomir.models import MODELS, model_class
from geomir.models.saving import load_model
from geomir.store import open_bags

if TYPE_CHECKING:
    from geomir.models.base import BagModel


def as_bags(bags: Bags | PathLike) -> Bags:
    return bags if isinstance(bags, Bags) else open_bags(bags)


def as_labelled_bags(bags: Bags | PathLike) -> Bags:
    opened = as_bags(bags)
    if opened.table["label"].isna().any():
        name = "The set of bags" if isinstance(bags, Bags) else bags
        raise InputError(f"{name} holds bags with no label. Make them with --label to learn from.")
    return opened


def fitted_model(model: "BagModel | PathLike", device: str | None) -> "BagModel":
    loaded = load_model(model) if isinstance(model, str | os.PathLike) else copy.copy(model)
    if not hasattr(loaded, "checked"):
        kind = type(model).__name__
        raise UsageError(f"A model, or its path, is needed first, not a {kind}. Check the order.")
    if not hasattr(loaded, "arrays_"):
        raise UsageError("The model has not been trained. Call geomir.train or its fit first.")
    if device and "device" in loaded.get_params():
        loaded.set_params(device=device).checked()
    return loaded


def uses_gpu(model: "BagModel") -> bool:
    if not (device := model.get_params().get("device")):
        return False
    from geomir.models.batches import choose_device  # It loads PyTorch.

    return choose_device(device).type != "cpu"


def new_models(
    models: "list[str | BagModel]",
    settings: Mapping[str, Any],
    seed: int | None,
    device: str | None,
) -> "list[BagModel]":
    """Make unfitted models, giving each the settings that it has."""
    made = []
    known: dict[str, Any] = {}
    shared = {"random_state": seed, "device": device}
    given = {key: value for key, value in shared.items() if value is not None} | dict(settings)
    for model in models:
        example: Any = model_class(model) if isinstance(model, str) else model
        example = example() if isinstance(example, type) else example
        if not hasattr(example, "checked"):
            raise UsageError(
                f"A {type(example).__name__} is no model of bags. Name one of {listing(MODELS, 30)}"
                ", or wrap a regressor: geomir.models.Instance(regressor=...)."
            )
        own = example.get_params(deep=False)
        known |= own
        chosen = {key: value for key, value in given.items() if key in own}
        made.append(example.__class__(**own | chosen).checked())
    if unknown := [key for key in settings if key not in known]:
        raise UsageError(
            f"--set {listing(unknown)} is no setting of {listing(own.name for own in made)}. "
            f"There are {listing(known, 30)}. Any other takes its own --model."
        )
    return made
