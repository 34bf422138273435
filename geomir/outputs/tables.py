"""Tables of results, for spreadsheets and for QGIS."""

from pathlib import Path

import geopandas
import pandas as pd

from geomir.errors import UsageError, listing

SUFFIXES = (".csv", ".parquet", ".geojson", ".gpkg")


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise UsageError(f"--out {path} must end in one of {listing(SUFFIXES)}.")


def write_table(table: pd.DataFrame, path: Path, positions: pd.DataFrame | None = None) -> None:
    """Write by the path's suffix. The vector formats need each row's longitude and latitude."""
    suffix = path.suffix.lower()
    if suffix == ".csv":
        texts = table.select_dtypes(["str", "object"])
        # A spreadsheet would run a site named "=1+1". The apostrophe makes it text.
        safe = texts.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
        table.assign(**safe).to_csv(path, index=False, date_format="%Y-%m-%dT%H:%M:%SZ")
    elif suffix == ".parquet":
        table.to_parquet(path, index=False)
    elif positions is None or (len(positions) and positions.isna().all(axis=None)):
        raise UsageError(f"These bags have no positions, so {suffix} cannot hold them. Use .csv.")
    else:
        points = geopandas.points_from_xy(*positions.to_numpy().T, crs="EPSG:4326")
        points[positions.isna().any(axis=1).to_numpy()] = None
        write_features(geopandas.GeoDataFrame(table, geometry=points), path)


def write_features(table: geopandas.GeoDataFrame, path: Path) -> None:
    times = table.select_dtypes("datetime")
    zoned = table.assign(**{name: own.dt.tz_localize("UTC") for name, own in times.items()})
    zoned.to_file(path, **{"RFC7946": "YES"} if path.suffix.lower() == ".geojson" else {})
