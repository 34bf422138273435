"""Tables of results, for spreadsheets and for QGIS."""

from pathlib import Path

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
    elif positions is None:
        raise UsageError(f"These bags have no positions, so {suffix} cannot hold them. Use .csv.")
    else:
        import geopandas

        points = geopandas.points_from_xy(*positions.to_numpy().T, crs="EPSG:4326")
        zoned = {
            name: times.dt.tz_localize("UTC")
            for name, times in table.select_dtypes("datetime").items()
        }
        options = {"RFC7946": "YES"} if suffix == ".geojson" else {}
        geopandas.GeoDataFrame(table.assign(**zoned), geometry=points).to_file(path, **options)
