"""What made an output. Each format keeps it in its own place, and CSV in a file beside it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geomir import __version__
from geomir.bags import Recipe

if TYPE_CHECKING:
    from geomir.models.base import BagModel

Provenance = Mapping[str, Any]


def provenance(model: object, recipe: Recipe | None, seed: int | None, **more: Any) -> Provenance:
    plain = recipe and json.loads(recipe.model_dump_json())
    known = {"geomir_version": __version__, "model": model, "seed": seed, "recipe": plain, **more}
    return json.loads(json.dumps(known, default=lambda number: number.item()))


def of_model(model: "BagModel", recipe: Recipe | None = None, **more: Any) -> Provenance:
    """`recipe` is the model's own as a job changed it."""
    return provenance(settings_text(model), recipe or model.recipe_, model.random_state, **more)


def settings_text(model: "BagModel") -> str:
    settings = model.get_params(deep=False).items()
    return " ".join([model.name, *(f"{name}={value}" for name, value in settings)])


def as_tags(made_by: Provenance) -> dict[str, str]:
    known = {key: own for key, own in made_by.items() if own is not None}
    return {key: own if isinstance(own, str) else json.dumps(own) for key, own in known.items()}


def write_provenance(made_by: Provenance, path: Path) -> None:
    path.write_text(json.dumps(made_by, indent=1), "utf-8")
