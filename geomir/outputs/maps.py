"""A finished map, and the files that it is written as."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import geopandas
import numpy as np
import shapely
import xarray as xr

from geomir.bags import Quantity
from geomir.models.base import BagModel
from geomir.outputs.backdrop import imagery_under
from geomir.outputs.cog import Layout, read_later, write_cog
from geomir.outputs.pictures import MOST_CELLS_ACROSS, draw_map, draw_salience
from geomir.outputs.provenance import Provenance
from geomir.outputs.tables import write_features
from geomir.readers.scene import picture_points
from geomir.readers.source import Source
from geomir.sampling.grid import Grid
from geomir.sampling.scanlines import Outlines

BANDS = "prediction", "lower", "upper", "unfamiliar"
COUNT = "count"

_PICTURE_SIDE = 900


def companions(path: Path, zones: bool, salience: bool) -> list[Path]:
    """List all the files of one map."""
    rasters = [path, *[_salience_path(path)] * salience]
    pictures = [raster.with_suffix(".png") for raster in rasters]
    return [*rasters, *pictures, *[path.with_suffix(".geojson")] * zones]


def burn(
    table: geopandas.GeoDataFrame, columns: Sequence[str], grid: Grid
) -> dict[str, np.ndarray]:
    """Give each cell the values of the zone that holds its centre: the smallest, if several do."""
    table = table.iloc[np.argsort(-shapely.area(table.geometry.to_numpy()))].reset_index(drop=True)
    zone = np.full(grid.size, -1, np.int32)
    for members in Outlines.of(table.geometry, grid, len(table)).runs(grid)[0].members(grid):
        zone[members.pixel] = members.owner
    return {name: np.array([*table[name], np.nan], np.float32)[zone] for name in columns}


@dataclass
class Map:
    """Its values go by once, on their way to a file or to memory. It keeps a glance at them."""

    grid: Grid
    time: np.datetime64
    names: Sequence[str]
    strips: Iterable[np.ndarray]
    """Of ``(band, row, column)``, from the top down."""
    zones: geopandas.GeoDataFrame | None = None
    glance: "Glance" = field(init=False)

    def __post_init__(self) -> None:
        self.glance = Glance(self.grid.shape)
        self.frame = xr.Dataset(coords=self.grid.coords() | {"time": self.time})

    def in_memory(self, label: Quantity | None) -> xr.Dataset:
        planes = np.concatenate(list(self._going_by()), axis=1)
        self.glance.thinned.clear()  # No picture is drawn of it.
        pairs = zip(self.names, planes, strict=True)
        return self._dataset({name: xr.Variable(("y", "x"), own) for name, own in pairs}, label)

    def in_file(self, path: Path, label: Quantity | None) -> xr.Dataset:
        return self._dataset(read_later(path, self._layout(label)), label)

    def write(self, path: Path, model: BagModel, made_by: Provenance) -> None:
        assert model.recipe_
        time = None if np.isnat(self.time) else f"{self.time.astype('datetime64[s]')}Z"
        layout = self._layout(model.recipe_.label)
        write_cog(self._going_by(), layout, path, {**made_by, "time": time})

    def write_companions(
        self,
        path: Path,
        model: BagModel,
        made_by: Provenance,
        period: str,
        backdrop: Sequence[Source],
        salience: "Map | None",
    ) -> None:
        assert model.recipe_
        label = model.recipe_.label
        title = ", ".join(filter(None, [label.name if label else "Prediction", period]))
        planes, self.glance.thinned = np.concatenate(self.glance.thinned, axis=1), []
        draw_map(
            path.with_suffix(".png"),
            self.frame,
            imagery=imagery_under(self.frame, backdrop, model.recipe_.band_names),
            panels={f"Prediction ({model.name})": planes[0]},
            title=title,
            label=(label.unit or label.name) if label else "",
            made_by=made_by,
            unfamiliar=planes[1],
            borders=None if self.zones is None else self.zones.geometry,
        )
        if self.zones is not None:
            write_features(self.zones, path.with_suffix(".geojson"), made_by)
        if salience is not None:
            # The raster keeps the pixels' own grid. The picture lies as the map's does.
            cells = salience.grid.cells_at(*picture_points(self.frame, _PICTURE_SIDE))
            image = np.where(cells >= 0, next(iter(salience.strips)).take(cells), np.nan)
            salience.write(_salience_path(path), model, made_by)
            picture = _salience_path(path).with_suffix(".png")
            draw_salience(picture, self.frame, image, title, made_by)

    def _going_by(self) -> Iterator[np.ndarray]:
        strips, self.strips = self.strips, ()
        return map(self.glance.note, strips) if "prediction" in self.names else iter(strips)

    def _layout(self, label: Quantity | None) -> Layout:
        unit = (label.unit or "1") if label else ""
        units = dict.fromkeys(BANDS[:3], unit) | {"salience": "1"}
        return Layout.of(self.frame, {name: units.get(name, "") for name in self.names})

    def _dataset(self, layers: Mapping[str, xr.Variable], label: Quantity | None) -> xr.Dataset:
        if label:
            units = self._layout(label).units
            for name in BANDS[:3]:
                layers[name].attrs = {"long_name": label.name, "units": units[name]}
        return xr.Dataset(layers, self.frame.coords)


class Glance:
    """What a summary and a picture need of a map that is too large to hold."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.values = self.unfamiliar = self._top = 0
        self.low, self.high = np.inf, -np.inf
        self.thinned: list[np.ndarray] = []
        """Strips of the prediction, and of whether it is unfamiliar."""
        self._step = -(-max(shape) // MOST_CELLS_ACROSS)

    def count(self, prediction: np.ndarray, unfamiliar: np.ndarray) -> None:
        known = prediction[~np.isnan(prediction)]
        self.values += len(known)
        self.unfamiliar += int((unfamiliar >= 0.5).sum())
        self.low, self.high = known.min(initial=self.low), known.max(initial=self.high)

    def note(self, strip: np.ndarray) -> np.ndarray:
        both = [BANDS.index("prediction"), BANDS.index("unfamiliar")]
        self.count(strip[both[0]], strip[both[1]])
        self.thinned.append(strip[both, -self._top % self._step :: self._step, :: self._step])
        self._top += strip.shape[1]
        return strip


def _salience_path(path: Path) -> Path:
    return path.with_stem(f"{path.stem}_salience")
