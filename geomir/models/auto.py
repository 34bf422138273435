"""The default: several models, tried against each other within the training bags."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from scipy.special import expit

from geomir.bags import Bags
from geomir.models import chip_search, model_class
from geomir.models.base import CLASSIFICATION, BagModel, Learned
from geomir.models.calibration import calibrate
from geomir.progress import track
from geomir.validation import inner_folds
from geomir.validation.scores import lead

Candidate = tuple[str, dict[str, Any]]
Chosen = tuple[str, dict[str, Any], np.ndarray]
"""A candidate, and the line that calibrates it."""
Splits = Sequence[tuple[np.ndarray, np.ndarray]]

_SHARED = "task", "device", "random_state"
_SAME = np.array([1.0, 0.0])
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
        splits = inner_folds(bags, self.random_state)
        chosen = (self._for_chips if bags.kind == "chips" else self._near_best)(bags, splits)
        arrays, members = {"lines": np.array([line for *_, line in chosen])}, []
        for number, (name, settings, _) in enumerate(chosen):
            model = self._new(name, settings).fit(bags)
            if bags.kind == "chips":
                arrays["signature"] = model.arrays_["signature"]
                model.arrays_["odds"] = _SAME if splits else model.arrays_["odds"]
            arrays |= {f"{number}.{key}": value for key, value in model.arrays_.items()}
            members.append({"model": name, "settings": settings})
        return arrays, {"members": members, "validated": bool(splits)}

    def _for_chips(self, bags: Bags, splits: Splits) -> list[Chosen]:
        if not splits:
            return [("mi-ace", chip_search.CANDIDATES[0], _SAME)]
        return [("mi-ace", *chip_search.search(bags, splits, self.random_state))]

    def _near_best(self, bags: Bags, splits: Splits) -> list[Chosen]:
        """Keep each candidate whose held-out error is within two standard errors of the least."""
        if not splits:
            return [(*_FOR_CLASSES[0], _SAME)]
        odds = np.empty((len(_FOR_CLASSES), len(bags)))
        for train, test in track(splits, "Choosing a model", len(splits)):
            taught, judged = bags[train], bags[test]
            for row, candidate in zip(odds, _FOR_CLASSES, strict=True):
                row[test] = self._new(*candidate).fit(taught).decision_function(judged)
        lines = np.array([calibrate(own, bags.labels) for own in odds])
        errors = (expit(odds * lines[:, :1] + lines[:, 1:]) - bags.labels) ** 2
        least = errors[errors.mean(axis=1).argmin()]
        return [
            (*candidate, line)
            for candidate, line, own in zip(_FOR_CLASSES, lines, errors, strict=True)
            if lead(own - least) <= 2
        ]

    def _new(self, name: str, settings: dict[str, Any]) -> BagModel:
        kind = model_class(name)
        shared = {key: getattr(self, key) for key in _SHARED if hasattr(kind, key)}
        return kind(**shared | settings)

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
