"""A model as one safetensors file: plain arrays, and JSON. Loading one runs none of its code."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors
import safetensors.numpy

from geomir import __version__
from geomir.bags import Recipe
from geomir.errors import InputError, OutputError, UsageError, blaming
from geomir.files import PathLike, as_path, refuse_existing, staged
from geomir.models import MODELS, model_class

if TYPE_CHECKING:
    from geomir.models.base import BagModel

FORMAT_VERSION = 2
"""2 added arrays and settings. A model of format 1 lacks them, and so has them switched off."""
_KEY = "geomir"
_ORDER = "The model, from geomir train, comes before the bags or the rasters."


def save_model(model: "BagModel", path: PathLike, *, overwrite: bool = False) -> None:
    if not all(isinstance(own, np.ndarray) for own in model.arrays_.values()):
        raise UsageError(
            "A model that wraps your own regressor works in memory only, since a file of it "
            "would have to run code. Use regressor=trees or linear."
        )
    settings = model.checked().get_params()
    for name in ("device", "memory"):  # They belong to the machine, not to the model.
        settings.pop(name, None)
    header = {
        "format": FORMAT_VERSION,
        "geomir_version": __version__,
        "model": model.name,
        "settings": settings,
        "features": model.feature_names_,
        "recipe": model.recipe_ and json.loads(model.recipe_.model_dump_json()),
        "training": model.training_,
    }
    arrays = {name: np.ascontiguousarray(array) for name, array in model.arrays_.items()}
    check_target(path := as_path(path), overwrite=overwrite)
    with staged(path.parent, overwrite=overwrite) as scratch:
        (scratch / path.name).write_bytes(
            safetensors.numpy.save(arrays, {_KEY: json.dumps(header)})
        )


def check_target(path: Path, *, overwrite: bool) -> None:
    refuse_existing([path], overwrite)
    if path.exists() and not is_model(path):
        raise OutputError(f"{path} is not a model, so it is not replaced. Choose another --out.")


def is_model(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix == ".safetensors" or file.read(10)[5:] == b'\0\0\0{"'


def read_header(path: Path) -> dict[str, Any]:
    """Read what a model file says about itself, without loading the model."""
    if not path.is_file():
        if path.exists():
            raise InputError(f"{path} is a folder, not a model. {_ORDER}")
        raise InputError(f"{path} does not exist. Make a model with geomir train.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()[_KEY])
        newer = header["format"] > FORMAT_VERSION
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError, RecursionError):
        raise InputError(f"{path} is not a geomir model, or is cut off. {_ORDER}") from None
    if newer:
        raise InputError(f"{path} was written by a newer geomir. Upgrade to open it.")
    return dict(header)


def load_model(path: PathLike) -> "BagModel":
    """Load a model that `train` or `save` wrote."""
    path = as_path(path)
    header = read_header(path)
    with blaming(path, "Train it again."):
        if header["model"] not in MODELS:
            raise ValueError(f"geomir has no model {header['model']}")
        model = model_class(header["model"])(**header["settings"]).checked()
        model.feature_names_, model.training_ = list(header["features"]), header["training"]
        model.recipe_ = header["recipe"] and Recipe.model_validate(header["recipe"])
        model.arrays_ = safetensors.numpy.load_file(path)
        # One prediction shows whether the arrays fit the settings.
        model.score_pixels(np.zeros((1, len(model.feature_names_)), np.float32))
    return model
