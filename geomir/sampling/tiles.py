"""Finding the few small tiles of a scene that may lie near some points.

A granule has millions of pixels and a site needs a thousand. So the search starts from large
tiles, known by nine rough positions each, and divides only those that could hold a wanted pixel.
"""

import numpy as np
from scipy.spatial import KDTree

from geomir import sphere
from geomir.readers.scene import Scene, is_swath, positions, shape_of

SIDE = 10
"""Pixels along the smallest tile. It is one MODIS scan, within which positions are smooth."""

_SPLIT = 4
_MOST_AT_FIRST = 256
_SLACK = 1.5
"""How much farther than its samples a tile may reach: bow-ties, terrain, curved projections."""
_SMALLEST_BLANK = 160
"""A grid's tile of this size with no sample on Earth is taken to be all space."""


def near(scene: Scene, centres: KDTree, chord: float) -> np.ndarray:
    """Give the top row and left column of each tile that may come within `chord` of a centre."""
    shape = np.array(shape_of(scene))
    side = SIDE
    while np.prod(-(-shape // side)) > _MOST_AT_FIRST:
        side *= _SPLIT
    corners = _corners(shape, side)
    while True:
        corners = corners[(corners < shape).all(axis=1)]
        if len(corners):
            corners = corners[_may_reach(scene, corners, side, centres, chord)]
        if side == SIDE:
            return corners
        corners = (corners[:, None] + _corners(np.array([side, side]), side // _SPLIT)).reshape(
            -1, 2
        )
        side //= _SPLIT


def enclose(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the middle and radius of a ball around each row of unit vectors, ignoring NaN."""
    known = ~np.isnan(vectors[..., 0])
    total = np.einsum("tpi->ti", np.where(known[..., None], vectors, 0))
    middle = total / np.maximum(known.sum(axis=1), 1)[:, None]
    return middle, np.fmax.reduce(sphere.length(vectors - middle[:, None]), axis=1)


def _corners(shape: np.ndarray, side: int) -> np.ndarray:
    return np.mgrid[: shape[0] : side, : shape[1] : side].reshape(2, -1).T


def _may_reach(
    scene: Scene, corners: np.ndarray, side: int, centres: KDTree, chord: float
) -> np.ndarray:
    shape = np.array(shape_of(scene))
    size = np.minimum(side, shape)
    # A sliver at the edge is sampled as a whole tile, so that its slack covers rough positions.
    first = np.minimum(corners, shape - size)
    steps = np.mgrid[:3, :3].reshape(2, -1).T * (size - 1) // 2
    rows, cols = np.moveaxis(first[:, None] + steps, -1, 0)
    vectors = sphere.to_vectors(*positions(scene, rows, cols, rough=True))
    middle, radius = enclose(vectors)
    unknown = np.isnan(vectors[..., 0])
    doubtful = unknown.any(axis=1)
    if side <= _SMALLEST_BLANK and not is_swath(scene):
        doubtful &= ~unknown.all(axis=1)
    return doubtful | (centres.query(middle)[0] <= chord + _SLACK * radius)
