"""Putting a grid on Earth by its affine transform, which may be rotated."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyproj
from rasterio import Affine

from geomir.bags import Reading
from geomir.errors import InputError
from geomir.readers.lazy import layers_by_pixel
from geomir.readers.scene import (
    Scene,
    crs_of,
    grid_axes,
    grid_mapping,
    is_swath,
    lattice,
    positions,
    shape_of,
    step_of,
    to_lon_lat,
    transformer,
)
from geomir.readers.stored import resolve_crs


class Placement(NamedTuple):
    crs: str | None
    transform: Affine

    def is_known(self, reading: Reading) -> bool:
        return bool(self.crs or reading.crs) and not self.transform.is_identity

    def require_grid(self, name: object) -> None:
        if self.transform.is_identity:
            raise InputError(
                f"{name} is not georeferenced, so its pixels have no place on Earth. "
                "Export it again on a map grid."
            )

    def centres(self, rows: Any, cols: Any) -> tuple[np.ndarray, np.ndarray]:
        """Give the map coordinates of the centres of pixels."""
        a, b, c, d, e, f = self.transform[:6]
        return a * (cols + 0.5) + b * (rows + 0.5) + c, d * (cols + 0.5) + e * (rows + 0.5) + f

    def lon_lat(self, rows: Any, cols: Any) -> dict[str, np.ndarray]:
        lon, lat = to_lon_lat(self.crs or "", *self.centres(rows, cols))
        return {"lon": lon, "lat": lat}

    def shorter_side_m(self, shape: tuple[int, ...]) -> float:
        rows, cols = np.array([[0, 0, 1], [1, 0, 0]]) + np.array(shape[:2])[:, None] // 2
        lon, lat = self.lon_lat(rows, cols).values()
        sides = pyproj.Geod(ellps="WGS84").line_lengths(lon, lat)
        return float(np.sqrt(self.pixel_area_m2(shape) * min(sides) / max(sides)))

    def pixel_area_m2(self, shape: tuple[int, ...]) -> float:
        """Give the map's own figure, or where that is not of the ground, the middle pixel's."""
        rows, cols = np.array([[0, 0, 1, 1], [0, 1, 1, 0]]) + np.array(shape[:2])[:, None] // 2
        lon, lat = self.lon_lat(rows, cols).values()
        ground = abs(pyproj.Geod(ellps="WGS84").polygon_area_perimeter(lon, lat)[0])
        unit = pyproj.CRS(self.crs or "").axis_info[0].unit_conversion_factor
        nominal = abs(self.transform.determinant) * unit**2
        return ground if abs(nominal - ground) > 0.02 * ground else nominal


def placed(scene: Scene, placement: Placement, reading: Reading) -> Scene:
    name, transform = scene.attrs["name"], placement.transform
    placement.require_grid(name)
    wkt, shape = resolve_crs(name, placement.crs, reading), shape_of(scene)
    if transform.b or transform.d:
        locate = partial(Placement.lon_lat, Placement(wkt, transform))
        place = layers_by_pixel(locate, shape, {"lon": float, "lat": float})
    else:
        place = grid_axes(transform.c, transform.f, transform.a, transform.e, shape)
    mapping = grid_mapping(wkt)
    mapping.attrs["GeoTransform"] = " ".join(map(repr, transform.to_gdal()))
    return scene.assign_coords(place | {"spatial_ref": mapping})


def placement_of(scene: Scene) -> Placement | None:
    """Give a grid's placement. A true swath has none, nor has a scene that is not georeferenced."""
    if not (crs := crs_of(scene)):
        return None
    if is_swath(scene):
        return _fitted(scene, crs) if "GeoTransform" in scene["spatial_ref"].attrs else None
    (x, across), (y, down) = ((float(scene[axis][0]), step_of(scene, axis)) for axis in "xy")
    return Placement(crs, Affine(across, 0, x - across / 2, 0, down, y - down / 2))


def _fitted(scene: Scene, crs: str) -> Placement | None:
    """Give a rotated grid's transform, from its positions if it is a slice of a larger one."""
    stated = Placement(
        crs, Affine.from_gdal(*map(float, scene["spatial_ref"].attrs["GeoTransform"].split()))
    )
    rows, cols = (own.ravel() for own in lattice(scene, 3))
    true = np.array(transformer("EPSG:4326", crs).transform(*positions(scene, rows, cols)))
    centres, tolerance = (
        np.array([cols + 0.5, rows + 0.5, np.ones(len(rows))]),
        np.sqrt(abs(stated.transform.determinant)) / 20,
    )
    fitted = Placement(crs, Affine(*np.linalg.lstsq(centres.T, true.T)[0].T.ravel()))
    sound = (
        own for own in (stated, fitted) if np.abs(own.centres(rows, cols) - true).max() < tolerance
    )
    return next((own for own in sound if not own.transform.is_degenerate), None)
