"""Maps of what a model predicts for each cell of a grid, or for each zone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import geopandas
import numpy as np

from geomir.bags import Bags
from geomir.journal import Kept
from geomir.models.base import BagModel
from geomir.outputs.maps import BANDS, COUNT, Map, burn
from geomir.workflows.map_plans import Plan, Request
from geomir.workflows.map_work import Seen


@dataclass(frozen=True)
class Assess:
    def __call__(self, model: BagModel, bags: Bags) -> Kept:
        values = model.assess(bags).to_numpy(np.float32)
        return {"owner": bags.table["owner"].to_numpy(), "values": values}


def cell_map(plan: Plan, seen: Seen, request: Request) -> Map:
    names = [*BANDS, *[COUNT] * request.composite]
    if plan.zones is None:
        strips = (own[: len(names)] for own in _strips(seen, len(plan.grid.cols)))
        return Map(plan.grid, plan.time, names, strips)
    places, means = plan.zones.names, _means(seen, range(len(plan.zones)))
    suffix = "" if request.composite else "".join(f"_{name}" for name in plan.names)
    columns = {"bag_id": places + suffix, "place": places, "time": plan.time}
    columns |= dict(zip(names, means, strict=False))
    columns |= {} if plan.zones.titles is None else {"name": plan.zones.titles}
    table = geopandas.GeoDataFrame(columns, geometry=plan.zones.shapes)[means[-1] > 0]
    planes = np.stack(list(burn(table, names, plan.grid).values())).reshape(-1, *plan.grid.shape)
    table = table.astype({COUNT: np.uint16} if request.composite else {"unfamiliar": bool})
    return Map(plan.grid, plan.time, names, [planes], table)


def _strips(seen: Seen, width: int) -> Iterator[np.ndarray]:
    for rows, results in groupby(seen, lambda result: result[0]):
        cells = range(rows.start * width, rows.stop * width)
        yield _means(results, cells).reshape(-1, len(rows), width)


def _means(results: Iterable[tuple[range, Kept]], owners: range) -> np.ndarray:
    """Average each band over each owner's bags, and put their number last."""
    totals = np.zeros((len(BANDS) + 1, len(owners)), np.float32)
    for _, arrays in results:
        if arrays:
            totals[:-1, arrays["owner"] - owners.start] += arrays["values"].T
            totals[-1, arrays["owner"] - owners.start] += 1
    with np.errstate(invalid="ignore"):
        totals[:-1] /= totals[-1]
    return totals
