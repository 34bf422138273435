"""RX, for one scene or array."""

from typing import Any, Literal

import numpy as np

from geomir.bags import Reading, Tally
from geomir.errors import InputError, UsageError
from geomir.readers.lone import lone
from geomir.sampling.cubes import SceneCube, choose_spectra
from geomir.spectral import Cube
from geomir.spectral.rx import rx_strips
from geomir.spectral.scanning import live_bands, sample
from geomir.workflows.surveys import LOCAL_RX, RX, Window, ring_of, scanning


def rx(
    cube: Any,
    window: Window = None,
    *,
    covariance: Literal["local", "scene"] = "local",
    nodata: float | None = None,
    device: str | None = None,
) -> Any:
    """Give each pixel's squared Mahalanobis distance from its background, and NaN for fill.

    `cube` is a ``(row, column, band)`` array, which gives an array, or a path or an xarray object,
    which gives a DataArray. The background is the whole scene, or with ``window=(7, 21)`` the ring
    between two squares. ``covariance="scene"`` then takes only the mean from the ring, far faster.
    """
    if covariance not in ("local", "scene"):
        raise UsageError(f"covariance={covariance!r} is neither 'local' nor 'scene'.")
    pixels = cube
    if nodata is not None or not _is_ready(cube):
        scene = lone(cube, Reading.from_options(nodata=nodata), "The cube").open()
        pixels = SceneCube.of(scene, choose_spectra([scene], None, 1, None, Tally()))
    ring = ring_of(RX if window is None else LOCAL_RX, window, pixels.shape[2])
    with scanning(device) as scanner:
        if (background := scanner.background(pixels)).pixels < 2:
            raise InputError("The cube has under 2 pixels with data in every band.")
        strips = rx_strips(
            pixels, background, scanner, ring, local_covariance=covariance == "local"
        )
        if isinstance(cube, np.ndarray):
            return np.concatenate(list(strips))
        return pixels.on_grid(strips, "rx")


def _is_ready(cube: Cube) -> bool:
    """Tell an array that can be scanned as it is from one that needs masking or checking."""
    plain = (
        isinstance(cube, np.ndarray) and not np.ma.isMaskedArray(cube) and cube.dtype.kind in "fiu"
    )
    return plain and len(cube.shape) == 3 and all(cube.shape) and all(live_bands(sample(cube)))
