"""Having a model look at the bags of maps: on the workers, and never twice for the same inputs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from geomir import journal
from geomir.bags import Bags, Recipe, Tally
from geomir.journal import Kept
from geomir.models.base import BagModel
from geomir.progress import track
from geomir.sampling.engine import Piece, spread
from geomir.sampling.workers import one_thread
from geomir.workflows.bagging import counting_gaps
from geomir.workflows.inputs import uses_gpu
from geomir.workflows.magnitudes import UnitCheck
from geomir.workflows.map_covariates import Given
from geomir.workflows.map_plans import MakeBags, Plan

Look = Callable[[BagModel, Bags], Kept]
"""What is wanted of some bags, as flat arrays. Its ``repr`` must tell it from any other."""
Seen = Iterator[tuple[range, Kept]]
"""What a look gave for one map, with the rows of cells that it is of, from the top down."""


@dataclass
class Mapper:
    model: BagModel
    given: Given
    years: set[int] = field(default_factory=set)
    """Of all the bags so far."""

    def look(
        self, plans: Sequence[Plan], looks: Sequence[Look], recipe: Recipe, left_out: Tally
    ) -> Iterator[Seen]:
        """Go through each plan's bags. One plan's results must be used up before the next's."""
        task = partial(_looked_at, self.model, self.given, recipe)
        pairs = list(zip(plans, looks, strict=True))
        if plans[0].zones is not None:
            for plan, look in pairs:
                (part,) = plan.parts
                each = part.bags(recipe, left_out)
                results = (task(look, partial(_just, bags)) for bags in each)
                yield self._checked(((part.rows, own) for own in results), left_out)
            return
        notes = journal.current.get().of(self.model.fingerprint(), recipe, self.given.stamp)
        pieces = [
            Piece((look, part.bags), notes.of(look, plan.grid, *part.inputs))
            for plan, look in pairs
            for part in plan.parts
        ]
        here = uses_gpu(self.model) or any(plan.in_memory for plan in plans)
        stream = track(spread(task, pieces, here=here), "Mapping", len(pieces))
        with one_thread():
            for plan in plans:
                rows = (part.rows for part in plan.parts)
                yield self._checked(zip(rows, stream, strict=False), left_out)
            next(stream, None)

    def _checked(self, results: Iterable[tuple[range, Kept]], left_out: Tally) -> Seen:
        check, met = UnitCheck(self.model), set()
        for rows, arrays in results:
            notes = arrays.pop("notes")
            left_out.absorb(Tally.from_json(notes["left_out"]))
            for band, magnitudes in notes["magnitudes"].items():
                check.seen.setdefault(band, []).extend(magnitudes)
            self.years.update(notes["years"])
            met.update(notes["covariates"])
            yield rows, arrays
        check.require_alike("The rasters")
        if check.seen:
            self.given.require_met(met)


def _just(bags: Bags, *_: object) -> Iterator[Bags]:
    yield bags


def _looked_at(model: BagModel, given: Given, recipe: Recipe, look: Look, make: MakeBags) -> Kept:
    left_out, check, years = Tally(), UnitCheck(model), set()
    met: set[str] = set()
    found = defaultdict(list)
    with one_thread():
        for bags in counting_gaps(map(given.fill, filter(len, make(recipe, left_out))), left_out):
            for name, values in look(model, check.note(bags).without_recipe()).items():
                found[name].append(values)
            years.update(bags.years.tolist())
            met.update(() if bags.covariates is None else bags.covariates.dropna(axis=1, how="all"))
    notes = {"left_out": left_out.to_json(), "magnitudes": check.seen}
    notes |= {"years": sorted(years), "covariates": sorted(met)}
    return {name: np.concatenate(own) for name, own in found.items()} | {"notes": notes}
