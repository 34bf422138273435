"""Tables of results, for spreadsheets and for QGIS."""

import json
from pathlib import Path

import geopandas
import pandas as pd

from geomir.errors import UsageError, listing
from geomir.files import PROVENANCE
from geomir.outputs.provenance import Provenance, as_tags, write_provenance

SUFFIXES = (".csv", ".parquet", ".geojson", ".gpkg")


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise UsageError(f"--out {path} must end in one of {listing(SUFFIXES)}.")


def sidecar_of(path: Path) -> Path:
    """Name the file that says what made a CSV."""
    return path.with_name(f"{path.name}.{PROVENANCE}")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    texts = table.select_dtypes(["str", "object"])
    # A spreadsheet would run a site named "=1+1". The apostrophe makes it text.
    safe = texts.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    table.assign(**safe).to_csv(path, index=False, date_format="%Y-%m-%dT%H:%M:%SZ")


def write_table(
    table: pd.DataFrame, path: Path, made_by: Provenance, positions: pd.DataFrame | None
) -> None:
    """Write by the path's suffix. The vector formats need each row's longitude and latitude."""
    suffix = path.suffix.lower()
    if suffix == ".csv":
        write_csv(table, path)
        write_provenance(made_by, sidecar_of(path))
    elif suffix == ".parquet":
        table = table.copy(deep=False)
        table.attrs = dict(made_by)
        table.to_parquet(path, index=False)
    elif positions is None or (len(positions) and positions.isna().all(axis=None)):
        raise UsageError(f"These bags have no positions, so {suffix} cannot hold them. Use .csv.")
    else:
        points = geopandas.points_from_xy(*positions.to_numpy().T, crs="EPSG:4326")
        points[positions.isna().any(axis=1).to_numpy()] = None
        write_features(geopandas.GeoDataFrame(table, geometry=points), path, made_by)


def write_features(table: geopandas.GeoDataFrame, path: Path, made_by: Provenance) -> None:
    times = table.select_dtypes("datetime")
    zoned = table.assign(**{name: own.dt.tz_localize("UTC") for name, own in times.items()})
    if path.suffix.lower() == ".geojson":
        members = json.dumps({"provenance": made_by})
        zoned.to_file(path, RFC7946="YES", FOREIGN_MEMBERS_COLLECTION=members)
    else:
        zoned.to_file(path, layer_metadata=as_tags(made_by), VERSION="1.2")
