"""A finished map, and the files that it is written as."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import geopandas
import numpy as np
import shapely
import xarray as xr

from geomir.models.base import BagModel
from geomir.outputs.backdrop import imagery_under
from geomir.outputs.cog import write_cog
from geomir.outputs.pictures import draw_map, draw_salience
from geomir.outputs.tables import write_features
from geomir.readers.scene import picture_points
from geomir.readers.source import Source
from geomir.sampling.grid import Grid
from geomir.sampling.mosaic import own_grid
from geomir.sampling.scanlines import Outlines

BANDS = "prediction", "lower", "upper", "unfamiliar"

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


@dataclass(frozen=True)
class Map:
    layers: xr.Dataset
    zones: geopandas.GeoDataFrame | None
    period: str
    notes: Sequence[str] = ()

    def write(
        self,
        path: Path,
        model: BagModel,
        backdrop: Sequence[Source],
        salience: xr.Dataset | None,
    ) -> None:
        assert model.recipe_
        tags = {"model": repr(model), "recipe": model.recipe_.model_dump_json()}
        if not np.isnat(time := self.layers["time"].values):
            tags["time"] = f"{time.astype('datetime64[s]')}Z"
        write_cog(self.layers, path, tags)
        label = model.recipe_.label
        title = ", ".join(filter(None, [label.name if label else "Prediction", self.period]))
        draw_map(
            path.with_suffix(".png"),
            self.layers,
            imagery=imagery_under(self.layers, backdrop, model.recipe_.band_names),
            panels={f"Prediction ({model.name})": self.layers["prediction"].values},
            title=title,
            label=(label.unit or label.name) if label else "",
            unfamiliar=self.layers["unfamiliar"].values,
            borders=None if self.zones is None else self.zones.geometry,
        )
        if self.zones is not None:
            write_features(self.zones, path.with_suffix(".geojson"))
        if salience is not None:
            write_cog(salience, _salience_path(path), tags)
            # The raster keeps the pixels' own grid. The picture lies as the map's does.
            cells = own_grid(salience).cells_at(*picture_points(self.layers, _PICTURE_SIDE))
            image = np.where(cells >= 0, salience["salience"].values.take(cells), np.nan)
            draw_salience(_salience_path(path).with_suffix(".png"), self.layers, image, title)


def _salience_path(path: Path) -> Path:
    return path.with_stem(f"{path.stem}_salience")
