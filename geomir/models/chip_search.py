"""Choosing how MI-ACE is set up for some chips, by validation within them.

Only matched filters are tried. Negative chips are anomalies and positive ones need not be, so a
model of whole bags learns that a target is where nothing stands out, and fails on a whole scene.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from geomir.bags import Bags
from geomir.models.calibration import calibrate
from geomir.models.detector import Pixels
from geomir.models.mi_ace import FILTERS, MiAce
from geomir.models.mi_smf import broadened
from geomir.validation.scores import lead, outranked

# Each begins with what serves best when the chips cannot tell.
_MATERIALS, _BREADTHS, _FILTERS = (1, 2, 3), (0.5, 0, 1.5), ("matched", "ace")
CANDIDATES: list[dict[str, Any]] = [
    {"materials": materials, "breadth": breadth, "filter": kind}
    for materials, breadth, kind in product(_MATERIALS, _BREADTHS, _FILTERS)
]


def search(
    bags: Bags, splits: Sequence[tuple[np.ndarray, np.ndarray]], seed: int
) -> tuple[dict[str, Any], np.ndarray]:
    """Give the best settings, and the line from their held-out scores to log odds."""
    pixels = Pixels(bags.features[:], bags.counts, bags.labels)
    scores = np.empty((len(CANDIDATES), len(bags)))
    for train, test in splits:
        taught, judged = pixels.of(train), pixels.of(test)
        parts = {n: MiAce(materials=n, random_state=seed).parts(taught) for n in _MATERIALS}
        for row, own in zip(scores, CANDIDATES, strict=True):
            directions = broadened(*parts[own["materials"]], own["breadth"])
            row[test] = np.maximum.reduceat(
                FILTERS[own["filter"]](judged.values, directions), judged.starts
            )
    beaten, best = [outranked(bags.labels, own) for own in scores], 0
    for number, own in enumerate(CANDIDATES):
        # More signatures, or angles alone, raise false alarms on ordinary ground. Negative chips
        # hold little of that, so those changes take more evidence.
        only_breadth = own | {"breadth": 0} == CANDIDATES[best] | {"breadth": 0}
        if lead(beaten[number] - beaten[best]) > (1 if only_breadth else 2):
            best = number
    return CANDIDATES[best], calibrate(scores[best], bags.labels)
