"""Exactly which pixels lie within a great-circle distance of some points."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.spatial import KDTree

from geomir import sphere
from geomir.readers.scene import Scene, positions, shape_of
from geomir.sampling import tiles
from geomir.sampling.sample import Members

_TILES_PER_PATCH = 8192
_PAIRS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class Patch:
    """Pixels that are read together, as flat arrays."""

    rows: np.ndarray
    cols: np.ndarray
    lon: np.ndarray
    lat: np.ndarray


def footprints(
    scene: Scene, lon: np.ndarray, lat: np.ndarray, radius_m: float, *, rough: bool = False
) -> Iterator[tuple[Patch, Iterator[Members]]]:
    """Find the pixels around each point, a bounded number at a time. No band is read."""
    if not len(lon):
        return
    centres, chord = KDTree(sphere.to_vectors(lon, lat)), sphere.chord(radius_m)
    corners = tiles.near(scene, centres, chord)
    corners = corners[np.lexsort(corners.T[::-1])]
    height, width = shape_of(scene)
    down, across = np.divmod(np.arange(tiles.SIDE**2), tiles.SIDE)
    for first in range(0, len(corners), _TILES_PER_PATCH):
        top, left = corners[first : first + _TILES_PER_PATCH].T[..., None]
        rows, cols = top + down, left + across
        beyond = (rows >= height) | (cols >= width)
        rows, cols = np.minimum(rows, height - 1), np.minimum(cols, width - 1)
        pixel_lon, pixel_lat = positions(scene, rows, cols, rough=rough)
        vectors = sphere.to_vectors(pixel_lon, pixel_lat)
        vectors[beyond] = np.nan
        patch = Patch(rows.ravel(), cols.ravel(), pixel_lon.ravel(), pixel_lat.ravel())
        yield patch, _members(vectors, centres, chord)


def _members(vectors: np.ndarray, centres: KDTree, chord: float) -> Iterator[Members]:
    """Measure every pixel of each tile against the centres that come near the tile."""
    middle, radius = tiles.enclose(vectors)
    placed = np.flatnonzero(~np.isnan(radius))
    found = centres.query_ball_point(middle[placed], (radius[placed] + chord) * (1 + 1e-9))
    tile = np.repeat(placed, list(map(len, found)))
    owner = np.fromiter(chain.from_iterable(found), int, len(tile))
    order = np.argsort(owner, kind="stable")
    planes = np.ascontiguousarray(np.moveaxis(vectors, -1, 0))
    for first in range(0, len(order), _PAIRS_AT_ONCE):
        pairs = order[first : first + _PAIRS_AT_ONCE]
        some_tiles, some_owners = tile[pairs], owner[pairs]
        # Differences, since the cosine of a few metres is too close to 1 to compare.
        apart = planes.take(some_tiles, axis=1)
        apart -= centres.data[some_owners].T[..., None]
        inside = np.einsum("ipq,ipq->pq", apart, apart) <= chord**2
        counts = inside.sum(axis=1)
        if counts.any():
            shift = (some_tiles - np.arange(len(pairs))) * inside.shape[1]
            pixels = np.flatnonzero(inside) + np.repeat(shift, counts)
            yield Members(np.repeat(some_owners, counts), pixels)
