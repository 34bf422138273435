"""The default: several models, tried against each other within the training bags."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from scipy.special import expit

from geomir.bags import Bags
from geomir.models import model_class
from geomir.models.base import CLASSIFICATION, BagModel, Learned
from geomir.models.calibration import calibrate
from geomir.progress import track
from geomir.validation import inner_folds
from geomir.validation.scores import outranked

Candidate = tuple[str, dict[str, Any]]

# Negative chips are anomalies and positive ones need not be, so any model of whole bags learns that
# a target is where nothing stands out. A matched filter cannot. Simpler candidates come first.
_FOR_CHIPS: list[Candidate] = [
    ("mi-ace", {"filter": "matched", "materials": materials, "breadth": breadth})
    for materials in (1, 2, 3)
    for breadth in (0.5, 0, 1.5)
]
_FOR_CLASSES: list[Candidate] = [
    ("gaussian-process", {}),
    ("kernel-mean", {}),
    ("kernel-mean", {"pooling": "max"}),
    ("noisy-or", {}),
]


@dataclass(eq=False, repr=False, kw_only=True)
class Auto(BagModel):
    """Chooses one detector for chips. For other bags, averages the models that do about best."""

    name = "auto"
    tasks = (CLASSIFICATION,)

    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    random_state: Annotated[int, Field(ge=0, lt=2**63)] = 0

    def _fit(self, bags: Bags) -> Learned:
        candidates = _FOR_CHIPS if bags.kind == "chips" else _FOR_CLASSES
        held_out = self._held_out(candidates, bags)
        lines = np.array([[1.0, 0.0]] * len(candidates))
        chosen = [0]
        if held_out is not None:
            lines = np.array([calibrate(odds, bags.labels) for odds in held_out])
            odds = held_out * lines[:, :1] + lines[:, 1:]
            chosen = (_one_of if bags.kind == "chips" else _near_best)(
                odds, bags.labels, candidates
            )
        arrays, members = {"lines": lines[chosen]}, []
        for number, (name, settings) in enumerate(candidates[own] for own in chosen):
            model = self._new(name, settings).fit(bags)
            arrays |= {f"{number}.{key}": value for key, value in model.arrays_.items()}
            members.append({"model": name, "settings": settings})
        if len(chosen) == 1 and "signature" in model.arrays_:
            arrays["signature"] = model.arrays_["signature"]
        return arrays, {"members": members, "validated": held_out is not None}

    def _held_out(self, candidates: Sequence[Candidate], bags: Bags) -> np.ndarray | None:
        """Give each candidate's log odds for each bag, from a fold without it, if folds can be."""
        splits = inner_folds(bags, self.random_state)
        if not splits:
            return None
        values = np.empty((len(candidates), len(bags)))
        for train, test in track(splits, "Choosing a model", len(splits)):
            taught, judged = bags[train], bags[test]
            for row, candidate in zip(values, candidates, strict=True):
                row[test] = self._new(*candidate).fit(taught).decision_function(judged)
        return values

    def _new(self, name: str, settings: dict[str, Any]) -> BagModel:
        kind = model_class(name)
        shared = {key: own for key, own in self.get_params().items() if hasattr(kind, key)}
        return kind(**shared | settings).checked()

    @property
    def members(self) -> list[BagModel]:
        """The fitted models that were chosen."""
        members = []
        for number, about in enumerate(self.training_["members"]):
            model, prefix = self._new(about["model"], about["settings"]), f"{number}."
            own = (key for key in self.arrays_ if key.startswith(prefix))
            model.arrays_ = {key.removeprefix(prefix): self.arrays_[key] for key in own}
            model.feature_names_, model.recipe_ = self.feature_names_, self.recipe_
            model.training_ = self.training_
            members.append(model)
        return members

    def notes(self) -> list[str]:
        described = (
            " ".join([own["model"], *(f"{key}={value}" for key, value in own["settings"].items())])
            for own in self.training_["members"]
        )
        how = "by validation" if self.training_["validated"] else "with too few bags to validate"
        return [f"It chose, {how}: {'; '.join(described)}"]

    def _predict(self, bags: Bags) -> np.ndarray:
        pairs = zip(self.arrays_["lines"], self.members, strict=True)
        return np.mean([np.polyval(line, own._predict(bags)) for line, own in pairs], axis=0)

    def score_pixels(self, pixels: np.ndarray) -> np.ndarray:
        first, *others = self.members
        return super().score_pixels(pixels) if others else first.score_pixels(pixels)


def _one_of(odds: np.ndarray, labels: np.ndarray, candidates: Sequence[Candidate]) -> list[int]:
    """Leave the first candidate only for one that clearly ranks more positives above negatives."""
    beaten = [outranked(labels, own) for own in odds]
    best = 0
    for number, (_, settings) in enumerate(candidates):
        # Another signature adds false alarms of its own, so it takes more evidence.
        needed = 1 if settings["materials"] == candidates[best][1]["materials"] else 2
        if _lead(beaten[number] - beaten[best]) > needed:
            best = number
    return [best]


def _near_best(odds: np.ndarray, labels: np.ndarray, _: Sequence[Candidate]) -> list[int]:
    errors = (expit(odds) - labels) ** 2
    best = errors[errors.mean(axis=1).argmin()]
    return [number for number, own in enumerate(errors) if _lead(own - best) <= 2]


def _lead(differences: np.ndarray) -> float:
    """Give the mean of paired differences in standard errors."""
    error = differences.std(ddof=1) / np.sqrt(len(differences))
    return float(differences.mean() / max(error, 1e-12))
