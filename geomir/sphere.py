"""Places as unit vectors, which have no seam at 180 degrees and no trouble at the poles."""

import numpy as np
from numpy.typing import ArrayLike

EARTH_RADIUS_M = 6_371_008.8
METRES_PER_DEGREE = EARTH_RADIUS_M * np.pi / 180


def to_vectors(lon: ArrayLike, lat: ArrayLike) -> np.ndarray:
    """Turn degrees into unit vectors, along a new last axis."""
    lon, lat = np.radians(lon, dtype=float), np.radians(lat, dtype=float)
    ring = np.cos(lat)
    return np.stack([ring * np.cos(lon), ring * np.sin(lon), np.sin(lat)], axis=-1)


def to_degrees(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn vectors of any length into longitudes and latitudes."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.sqrt(x * x + y * y)))


def chord(distance_m: float) -> float:
    """Give the straight line between unit vectors that lie a great-circle distance apart."""
    return 2 * float(np.sin(min(distance_m / EARTH_RADIUS_M, np.pi) / 2))


def length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def wrap(lon: np.ndarray, centre: float = 0.0) -> np.ndarray:
    """Bring longitudes to within 180 degrees of `centre`, leaving those already there exact."""
    return lon - 360 * np.floor((lon - centre + 180) / 360)


def bounds(lon: np.ndarray, lat: np.ndarray) -> tuple[float, float, float, float]:
    """Give west, south, east and north of some places. East passes 180 where they cross it."""
    around = np.unique(wrap(lon))
    gaps = np.diff(around, prepend=around[-1] - 360)
    west = around[gaps.argmax()]
    return float(west), float(lat.min()), float(west + 360 - gaps.max()), float(lat.max())


def area_text(lon: np.ndarray, lat: np.ndarray, decimals: int = 2) -> str:
    """Say where some places lie, for a message."""
    if not len(lon):
        return "no place on Earth"
    west, south, east, north = bounds(lon, lat)
    west, east = (-180, 180) if east - west > 350 else (west, east)
    ends = west, east - 360 * (east > 180), south, north
    left, right, bottom, top = (f"{end:.{decimals}f}" for end in ends)
    return (
        f"longitude {left} to {right}{' (across 180)' * (east > 180)}, latitude {bottom} to {top}"
    )
