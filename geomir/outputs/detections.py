"""The rasters and tables that ``detect`` writes."""

from pathlib import Path

import pandas as pd

from geomir.files import PROVENANCE
from geomir.outputs.cog import Layout, writing
from geomir.outputs.provenance import Provenance, write_provenance
from geomir.outputs.tables import write_csv, write_table
from geomir.sampling.cubes import SceneCube
from geomir.spectral.scanning import Strips

TABLES = "detections.csv", "detections.geojson", "scores.csv", PROVENANCE


def tables_in(folder: Path) -> list[Path]:
    """List an earlier run's tables, none of which may outlive the rest."""
    return [folder / name for name in TABLES if (folder / name).is_file()]


def write_tables(
    folder: Path, detections: pd.DataFrame, scores: pd.DataFrame | None, made_by: Provenance
) -> None:
    write_csv(detections, folder / TABLES[0])
    write_provenance(made_by, folder / PROVENANCE)
    if "lon" in detections:
        placed = detections.dropna(subset="lon")
        write_table(placed, folder / TABLES[1], made_by, placed[["lon", "lat"]])
    if scores is not None:
        write_csv(scores, folder / TABLES[2])


def write_scores(strips: Strips, cube: SceneCube, path: Path, made_by: Provenance) -> Strips:
    """Pass strips on while writing them to a COG on the scene's own grid, if it has one."""
    (height, width, _), (crs, transform) = cube.shape, cube.placement or (None, None)
    layout = Layout(height, width, crs, transform, {"score": ""})
    return (own[0] for own in writing((strip[None] for strip in strips), layout, path, made_by))
