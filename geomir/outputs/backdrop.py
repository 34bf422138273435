"""A quick look at the imagery under a map, so that a reader can tell where the map lies."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import xarray as xr
from scipy.spatial import KDTree

from geomir import sphere
from geomir.readers.indices import feature_values, offered
from geomir.readers.scene import (
    is_measurement,
    lattice,
    picture_points,
    positions,
    values_at,
)
from geomir.readers.source import Source

_SIDE = 400
_TRUE_COLOURS = (("b1", "b4", "b3"), ("red", "green", "blue"))


def imagery_under(
    layers: xr.Dataset, sources: Sequence[Source], names: Sequence[str]
) -> np.ndarray:
    """Give an RGBA image of a map's extent: true colour if `names` allow, or the first band."""
    colours = (bands for bands in _TRUE_COLOURS if set(bands) <= set(names))
    bands = next(colours, [next(filter(is_measurement, names), names[0])])
    image = _nearest(sources, bands, *picture_points(layers, _SIDE))
    seen = ~np.isnan(image).any(axis=1, keepdims=True)
    dark, bright = np.quantile(image[seen[:, 0]], [0.01, 0.99]) if seen.any() else (0, 1)
    shades = np.sqrt(np.clip(np.nan_to_num(image - dark) / ((bright - dark) or 1), 0, 1))
    return np.hstack([np.broadcast_to(shades, (len(image), 3)), seen]).reshape(_SIDE, _SIDE, 4)


def _nearest(
    sources: Sequence[Source], bands: Sequence[str], lon: np.ndarray, lat: np.ndarray
) -> np.ndarray:
    wanted = sphere.to_vectors(lon, lat).reshape(-1, 3)
    on_earth = np.flatnonzero(~np.isnan(wanted[:, 0]))
    image = np.full((len(wanted), len(bands)), np.nan)
    for source in sources:
        scene = source.open()
        if not set(bands) <= {band.name for band in offered(scene)}:
            continue
        rows, cols = lattice(scene, max(32, int(_SIDE / np.sqrt(len(sources)))))
        places = sphere.to_vectors(*positions(scene, rows, cols, rough=True))
        gaps = np.concatenate([sphere.length(np.diff(places, axis=n)).ravel() for n in (0, 1)])
        known = ~np.isnan(places[..., 0])
        if np.isnan(gaps).all():
            continue
        tree = KDTree(places[known], balanced_tree=False, compact_nodes=False)
        far, nearest = tree.query(wanted[on_earth], distance_upper_bound=np.nanquantile(gaps, 0.99))
        bands_here = partial(values_at, scene, rows=rows, cols=cols)
        read = feature_values(scene, bands, bands_here)
        values = np.stack([read[band] for band in bands], axis=-1)[known]
        found = np.isfinite(far)
        image[on_earth[found]] = np.fmax(image[on_earth[found]], values[nearest[found]])
    return image
