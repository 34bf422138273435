"""Finding each scene's targets among the truth, as pixels."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely

from geomir import sphere
from geomir.bags import Tally, Targets
from geomir.errors import MismatchError, UsageError, counted, listing
from geomir.labels.truth import Marks
from geomir.readers.lone import scene_name
from geomir.readers.placing import Placement, placement_of
from geomir.readers.scene import Scene, lattice, shape_of, transformer, values_at
from geomir.units import Halo, distance_text

log = logging.getLogger("geomir")

WIDEST_HALO = 200

_UNKNOWN = 0.02


def halo_pixels(halo: Halo, scene: Scene) -> int:
    """Give the halo in whole rows and columns, rounded up."""
    size = halo.size
    if not halo.in_pixels:
        if not (placement := placement_of(scene)):
            raise MismatchError(
                f"{scene.attrs['name']} is not georeferenced, so --halo {halo} has no size in "
                "it. Give it in pixels, like --halo 2px."
            )
        size /= placement.shorter_side_m(shape_of(scene))
    if size > WIDEST_HALO:
        raise UsageError(
            f"--halo {halo} is {size:,.0f} pixels of {scene.attrs['name']}, and the most is "
            f"{WIDEST_HALO}. A bare number is metres."
        )
    return int(np.ceil(size - 0.01))


class Locator:
    """Shares the truth out among scenes, and keeps track of what lies in none."""

    def __init__(self, truth: Sequence[Marks], names: Sequence[str], halo: Halo) -> None:
        self.truth, self.names, self.halo = truth, names, halo
        self._homes = [self._scenes_of(marks) for marks in truth]
        self._placed = [np.zeros(len(marks.shapes), bool) for marks in truth]
        self._extents: list[str] = []
        self._bare: list[str] = []
        if all(marks.in_pixels and marks.grid for marks in truth):
            masked = {self._by_file_name(marks) for marks in truth}
            if lacking := [name for name in names if name not in masked]:
                raise MismatchError(
                    f"No mask is named after {listing(lacking, 3)}, whose targets would be taken "
                    "for background. Give each scene a mask, or leave it out."
                )

    def targets(self, name: str, scene: Scene) -> Targets:
        shape, placement, found = shape_of(scene), placement_of(scene), []
        self._extents.append(f"{name}: {_extent(shape, placement)}")
        for marks, homes, placed in zip(self.truth, self._homes, self._placed, strict=True):
            if (
                marks.in_pixels
                and marks.grid
                and self._by_file_name(marks) == name
                and marks.grid != shape
            ):
                raise MismatchError(
                    f"{marks.name} has {_extent(marks.grid, None)}, and its scene {name} has "
                    f"{_extent(shape, None)}. Use the mask that was drawn on it."
                )
            own = np.flatnonzero((homes == name) | (homes == ""))
            shapes = marks.shapes[own]
            if len(own) and not marks.in_pixels:
                shapes = self._on_grid(marks, shapes, scene, placement)
            near = shapely.intersects(shapely.envelope(shapes), shapely.box(0, 0, *shape[::-1]))
            for number, pixels in zip(
                own[near], (_pixels(one, shape) for one in shapes[near]), strict=True
            ):
                placed[number] |= bool(len(pixels))
                found += [pixels] if len(pixels) else []
        self._require_covered(name, scene, placement)
        # The same target from two files, or twice in one, is one.
        distinct = list({pixels.tobytes(): pixels for pixels in found}.values())
        self._bare += [] if distinct else [name]
        target = np.repeat(np.arange(len(distinct)), [len(pixels) for pixels in distinct])
        return Targets(target, *np.concatenate([np.empty((0, 2), int), *distinct]).T)

    def finish(self, left_out: Tally) -> None:
        """Count the truth that lies in no scene, and refuse it if all does."""
        if not any(placed.any() for placed in self._placed):
            lines = ["No point of the truth lies in any scene."]
            lines += [f"  {marks.name}: {_coverage(marks)}" for marks in self.truth[:4]]
            lines += [f"  {extent}" for extent in self._extents[:4]]
            remedy = "Check the scenes' names in it, --labels-crs, and the order of --x and --y."
            raise MismatchError("\n".join([*lines, *left_out.lines(), remedy]))
        for homes, placed in zip(self._homes, self._placed, strict=True):
            elsewhere = ~np.isin(homes, [*self.names, ""])
            for name, number in zip(*np.unique(homes[elsewhere], return_counts=True), strict=True):
                left_out.add("target", f"in {name}, which is not among the scenes", number)
            left_out.add("target", "outside the scenes", (~placed & ~elsewhere).sum())
        typed = (own for own, marks in zip(self._homes, self.truth, strict=True) if not marks.grid)
        strangers = sorted({name for homes in typed for name in homes} - {*self.names, ""})
        if self._bare and strangers:
            raise MismatchError(
                f"The truth names {listing(strangers, 3)}, which is not among the scenes, and has "
                f"nothing in {listing(self._bare, 3)}, which would count as clear. Correct the "
                "names, leave that scene out, or choose the truth's rows with --where."
            )
        if self._bare:
            log.warning(
                "No truth lies in %s, so all of it counts as clear.", listing(self._bare, 3)
            )

    def _require_covered(self, name: str, scene: Scene, placement: Placement | None) -> None:
        """Refuse masks that leave part of a scene unknown, which would then count as clear."""
        if any(marks.known is None for marks in self.truth):
            return
        whole, parts = shapely.box(0, 0, *shape_of(scene)[::-1]), []
        for marks in self.truth:
            if not marks.in_pixels:
                parts += list(self._on_grid(marks, np.array([marks.known]), scene, placement))
            elif self._by_file_name(marks) == name:
                parts.append(marks.known)
        unknown = whole.difference(shapely.union_all(shapely.make_valid(parts))).buffer(-1)
        if unknown.area > _UNKNOWN * whole.area and _has_data(scene, unknown):
            raise MismatchError(
                f"The masks say nothing of {unknown.area / whole.area:.0%} of {name}, where any "
                "target would be taken for background. Crop the scene, or fill the mask with 0."
            )

    def _scenes_of(self, marks: Marks) -> np.ndarray:
        known = {name.casefold(): name for name in self.names}
        typed, which = np.unique(marks.scenes, return_inverse=True)
        plain = [scene_name(Path(own.replace("\\", "/"))) if own else "" for own in typed]
        homes = [known.get(own.casefold(), own) for own in plain]
        if marks.in_pixels and "" in homes:
            homes[homes.index("")] = self._by_file_name(marks)
        return np.array(homes, str)[which]

    def _by_file_name(self, marks: Marks) -> str:
        """Find the scene of rows and columns that do not say: the one that their file names."""
        stem = scene_name(Path(marks.name))
        fitting = [
            n
            for n in self.names
            if re.search(rf"(?<![a-z\d]){re.escape(n)}(?![a-z\d])", stem, re.I)
        ]
        if fitting:
            return max(fitting, key=len)
        if len(self.names) == len(self.truth) == 1 and not marks.of_itself:
            return self.names[0]
        if marks.grid:
            return stem
        raise MismatchError(
            f"{marks.name} gives rows and columns without saying of which scene. "
            f"Add a column named scene, with names like {self.names[0]}."
        )

    def _on_grid(
        self, marks: Marks, shapes: np.ndarray, scene: Scene, placement: Placement | None
    ) -> np.ndarray:
        if not (placement and placement.crs):
            raise MismatchError(
                f"{marks.name} has map coordinates, and {scene.attrs['name']} is not "
                "georeferenced. Give the truth as scene,row,col, or the scene a --raster-crs."
            )
        pixel_m = np.sqrt(placement.pixel_area_m2(shape_of(scene)))
        halo_m = max(self.halo.size * (pixel_m if self.halo.in_pixels else 1), pixel_m)
        if not marks.grid and (rounding := marks.rounding_m(placement.crs)) > 1.001 * halo_m:
            step, reach = (distance_text(float(f"{own:.2g}")) for own in (rounding, halo_m))
            raise MismatchError(
                f"{marks.name} is rounded to {step}, more coarsely than the halo of {reach}, "
                "so its points may miss their targets. "
                + (f"Use {marks.finer}" if marks.finer else "Export it with more decimals")
                + ", or widen --halo."
            )
        to_scene = transformer(marks.crs or placement.crs, placement.crs)

        def to_pixels(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            a, b, c, d, e, f = (~placement.transform)[:6]
            x, y = np.nan_to_num(to_scene.transform(x, y), posinf=1e30, neginf=1e30)
            return a * x + b * y + c, d * x + e * y + f

        return shapely.transform(shapes, to_pixels, interleaved=False)


def _has_data(scene: Scene, area: shapely.Geometry) -> bool:
    rows, cols = lattice(scene, 16)
    inside = shapely.contains_xy(area, cols + 0.5, rows + 0.5)
    band = str(list(scene.data_vars)[len(scene.data_vars) // 2])
    return bool(np.nan_to_num(values_at(scene, [band], rows[inside], cols[inside])[band]).any())


def _pixels(target: shapely.Geometry, shape: tuple[int, int]) -> np.ndarray:
    """Give the ``(row, col)`` whose centres a shape holds, or else those that it lies in."""
    left, top, right, bottom = np.clip(target.bounds, 0, [*shape[::-1]] * 2)
    rows, cols = np.ogrid[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))]
    if target.area and (inside := shapely.contains_xy(target, cols + 0.5, rows + 0.5)).any():
        return np.argwhere(inside) + np.array([int(top), int(left)])
    seen = shapely.clip_by_rect(target, -1, -1, shape[1] + 1, shape[0] + 1)
    points = seen.centroid if target.area else shapely.segmentize(seen, 0.5)
    pixels = np.unique(np.floor(shapely.get_coordinates(points)[:, ::-1]).astype(int), axis=0)
    return pixels[((pixels >= 0) & (pixels < shape)).all(axis=1)]


def _extent(shape: tuple[int, ...], placement: Placement | None) -> str:
    if not placement:
        return f"{counted(shape[0], 'row')} and {counted(shape[1], 'column')}"
    corners = placement.lon_lat(
        *(np.array([[0, 0, 1, 1], [0, 1, 0, 1]]) * np.array(shape)[:, None] - 0.5)
    )
    return sphere.area_text(corners["lon"], corners["lat"], 5)


def _coverage(marks: Marks) -> str:
    text = counted(len(marks.shapes), "target")
    if not len(marks.shapes):
        return text
    x, y = shapely.get_coordinates(marks.shapes).T
    if marks.in_pixels:
        text += f", rows {int(y.min())} to {int(y.max())}, columns {int(x.min())} to {int(x.max())}"
    else:
        text += f", x {x.min():.9g} to {x.max():.9g}, y {y.min():.9g} to {y.max():.9g}"
    return text + (f", in {listing(np.unique(marks.scenes), 3)}" if marks.scenes[0] else "")
