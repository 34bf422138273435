"""The default: several models, tried against each other within the training bags."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field
from scipy.optimize import nnls
from scipy.special import expit
from sklearn.utils.metaestimators import available_if

from geomir.bags import Bags
from geomir.models import chip_search, fitting, model_class
from geomir.models.base import BagModel, Learned
from geomir.models.calibration import calibrate
from geomir.models.inputs import BagsLike
from geomir.models.packing import under, within
from geomir.models.preparation import PREFIX
from geomir.progress import track
from geomir.validation import inner_folds, inner_groups
from geomir.validation.scores import lead

_SHARED = "task", "location", "device", "random_state"
_SAME = np.array([1.0, 0.0])
_TELLING_PLACES = 100
"""With fewer, one trial of a network is too weak a reason to drop it."""
_LEAST_WEIGHT = 0.05


class Candidate(NamedTuple):
    model: str
    settings: dict[str, Any]
    fits: int
    """What it takes to predict every bag from a fit without its place, and then to fit it."""


# In the order in which a budget is spent on them.
_FOR_NUMBERS = (
    Candidate("gaussian-process", {}, 1),
    Candidate("gated-attention", {"ensemble": 5, "resample": 48}, 6),
    Candidate("boosted", {}, 6),
    Candidate("kernel-mean", {}, 1),
    Candidate("attention", {"ensemble": 5}, 6),
    Candidate("instance", {"moments": 1}, 6),
    Candidate("additive", {"ensemble": 5, "moments": 2}, 6),
    Candidate("cluster", {}, 6),
)
_FOR_CLASSES = (
    Candidate("gaussian-process", {}, 6),
    Candidate("kernel-mean", {"pooling": "max"}, 6),
    Candidate("noisy-or", {}, 6),
    Candidate("kernel-mean", {}, 6),
    Candidate("boosted", {}, 6),
    Candidate("gated-attention", {}, 6),
)


class Member(NamedTuple):
    candidate: Candidate
    model: BagModel
    line: np.ndarray
    """What turns its predictions into its part of the blend."""


def _weighs(auto: "Auto") -> bool:
    return hasattr(auto, "arrays_") and any(hasattr(own, "salience") for own in auto.members)


@dataclass(eq=False, repr=False, kw_only=True)
class Auto(BagModel):
    """Blends the models that do best on places held out. For chips, it sets up one detector."""

    name = "auto"
    takes_location = streams = True

    budget: Annotated[int, Field(gt=0)] | None = None
    """The most fits to spend on candidates: by default 14 for numbers, and 24 for classes."""
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"

    @property
    def members(self) -> list[BagModel]:
        """The fitted models that were chosen."""
        members = []
        for number, about in enumerate(self.training_["members"]):
            model = self._new(about["model"], about["settings"])
            model.arrays_ = within(number, self.arrays_) | under(
                PREFIX, within(PREFIX, self.arrays_)
            )
            model.training_ = self.training_
            model.feature_names_, model.recipe_ = self.feature_names_, self.recipe_
            members.append(model)
        return members

    def notes(self) -> list[str]:
        described = (
            " ".join([own["model"], *(f"{key}={value}" for key, value in own["settings"].items())])
            + (f" ({own['weight']:.0%})" if "weight" in own else "")
            for own in self.training_["members"]
        )
        how = "by validation" if self.training_["validated"] else "without validation"
        return [f"It chose, {how}: {'; '.join(described)}", *super().notes()]

    @available_if(_weighs)
    def salience(self, X: BagsLike) -> np.ndarray:
        """Give each pixel's weight in the first member that weighs pixels."""
        return next(own for own in self.members if hasattr(own, "salience")).salience(X)

    def _score_pixels(self, pixels: np.ndarray, facts: np.ndarray) -> np.ndarray:
        first, *others = self.members
        return (
            super()._score_pixels(pixels, facts) if others else first._score_pixels(pixels, facts)
        )

    def _fit(self, bags: Bags) -> Learned:
        splits, held_out = inner_folds(bags, self.random_state), None
        if bags.kind == "chips":
            members = [self._for_chips(bags, splits)]
        elif not splits:
            members = [self._member(_FOR_NUMBERS[0], bags, _SAME)]
        elif self.classifies:
            members = self._near_best(bags, splits)
        else:
            members, held_out = self._stacked(bags)
        arrays, listed = {"lines": np.array([own.line for own in members])}, []
        for number, (candidate, model, line) in enumerate(members):
            arrays |= under(number, model.arrays_)
            weight = {} if self.classifies else {"weight": round(float(line[0]), 3)}
            listed.append({"model": candidate.model, "settings": candidate.settings, **weight})
        if bags.kind == "chips":
            arrays["signature"] = members[0].model.arrays_["signature"]
        return Learned(arrays, {"members": listed, "validated": bool(splits)}, held_out)

    def _predict(self, bags: Bags) -> np.ndarray:
        return _blended(self.members, self.arrays_["lines"], bags)

    def _stand_in(self) -> BagModel:
        """Keep the blend as it is, so that calibrating by year does not choose it again."""
        if not hasattr(self, "arrays_"):
            return replace(self)
        return _Blend(
            members=[own._stand_in() for own in self.members], lines=self.arrays_["lines"]
        )

    def _for_chips(self, bags: Bags, splits: Sequence[Any]) -> Member:
        if not splits:
            return self._member(Candidate("mi-ace", chip_search.CANDIDATES[0], 1), bags, _SAME)
        settings, line = chip_search.search(bags, splits, self.random_state)
        member = self._member(Candidate("mi-ace", settings, 1), bags, line)
        member.model.arrays_["odds"] = _SAME
        return member

    def _near_best(self, bags: Bags, splits: Sequence[Any]) -> list[Member]:
        """Average the candidates whose error is within two standard errors of the least."""
        tried = [own for own in self._affordable(_FOR_CLASSES, 24, bags) if self._can_locate(own)]
        models = track([self._new(*own[:2]) for own in tried], "Choosing a model", len(tried))
        odds = np.array([fitting.cross_fit(own, bags, splits) for own in models])
        lines = np.array([calibrate(own, bags.labels) for own in odds])
        errors = (expit(odds * lines[:, :1] + lines[:, 1:]) - bags.labels) ** 2
        least = errors[errors.mean(axis=1).argmin()]
        kept = [number for number, own in enumerate(errors) if lead(own - least) <= 2]
        return [self._member(tried[number], bags, lines[number] / len(kept)) for number in kept]

    def _stacked(self, bags: Bags) -> tuple[list[Member], np.ndarray]:
        """Weigh the candidates and the mean by least squares on their held-out predictions."""
        mean = Candidate("mean", {"location": False}, 0)
        tried: list[Member] = []
        rows: list[np.ndarray] = []
        candidates = [mean, *self._affordable(_FOR_NUMBERS, 14, bags)]
        for candidate in track(candidates, "Choosing a model", len(candidates)):
            model = self._new(*candidate[:2])
            if "ensemble" in candidate.settings and not self._is_promising(model, bags, rows):
                continue
            rows.append(fitting.train(model, bags, "all"))
            tried.append(Member(candidate, model, _SAME))
        errors = np.array(rows) - bags.labels
        weights = _weights(errors)
        kept = np.flatnonzero(weights >= _LEAST_WEIGHT)
        if not _beats(weights @ errors, errors[0], bags):
            kept = np.zeros(1, int)  # The mean alone.
        weights = _weights(errors[kept])
        pairs = zip(kept, weights, strict=True)
        members = [tried[number]._replace(line=np.array([weight, 0])) for number, weight in pairs]
        return members, bags.labels + weights @ errors[kept]

    def _is_promising(self, model: BagModel, bags: Bags, rows: Sequence[np.ndarray]) -> bool:
        """Train one network before its ensemble, and compare it on the places that it set aside."""
        if len(set(bags.places)) < _TELLING_PLACES:
            return True
        trial = fitting.train(replace(model._stand_in(), location=False), bags)
        own = np.isfinite(trial)
        errors, *others = (((row - bags.labels) ** 2)[own] for row in (trial, *rows))
        return bool(errors.mean() < min(map(np.mean, others)))

    def _affordable(
        self, candidates: Sequence[Candidate], usual: int, bags: Bags
    ) -> Iterator[Candidate]:
        left = max(self.budget or usual, candidates[0].fits)
        for candidate in candidates:
            if candidate.fits <= left and (
                not bags.is_streamed or model_class(candidate.model).streams
            ):
                left -= candidate.fits
                yield candidate

    def _can_locate(self, candidate: Candidate) -> bool:
        return not self.location or model_class(candidate.model).takes_location

    def _member(self, candidate: Candidate, bags: Bags, line: np.ndarray) -> Member:
        model = self._new(*candidate[:2])
        fitting.train(model, bags)
        return Member(candidate, model, line)

    def _new(self, name: str, settings: dict[str, Any]) -> BagModel:
        kind = model_class(name)
        return kind(**{key: getattr(self, key) for key in _SHARED if hasattr(kind, key)} | settings)


@dataclass(eq=False, repr=False, kw_only=True)
class _Blend(BagModel):
    members: list[BagModel]
    lines: np.ndarray

    def _fit(self, bags: Bags) -> Learned:
        for member in self.members:
            fitting.train(member, bags)
        return Learned({})

    def _predict(self, bags: Bags) -> np.ndarray:
        return _blended(self.members, self.lines, bags)


def _blended(members: Sequence[BagModel], lines: np.ndarray, bags: Bags) -> np.ndarray:
    pairs = zip(lines, members, strict=True)
    return np.sum([np.polyval(line, own._decide(bags)) for line, own in pairs], axis=0)


def _weights(errors: np.ndarray) -> np.ndarray:
    """Give the weights, none negative and adding up to 1, of the blend with the least error."""
    scaled = errors.T / (np.linalg.norm(errors, axis=1).min() or 1)
    summed = np.vstack([scaled, np.ones(len(errors))])
    weights, _ = nnls(summed, np.append(np.zeros(len(scaled)), 1))
    return weights / weights.sum()


def _beats(errors: np.ndarray, baseline: np.ndarray, bags: Bags) -> bool:
    """Tell a gain of a standard error over places from one that choosing among models gives."""
    group = inner_groups(bags)
    return lead(np.bincount(group, baseline**2 - errors**2)) > 1
