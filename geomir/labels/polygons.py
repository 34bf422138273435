"""Files of polygons, as one valid shape for each key."""

import geopandas
import numpy as np
import pandas as pd
import shapely

from geomir.bags import Tally
from geomir.bags.covariates import matchable
from geomir.errors import InputError, listing
from geomir.files import PathLike, as_path, find_files
from geomir.labels import table_files
from geomir.labels.choices import typed_crs
from geomir.labels.tables import Table

_IN_FOLDERS = ".shp", ".gdbtable", ".tab"


def read_polygons(zones: PathLike | geopandas.GeoDataFrame, crs: str | None) -> Table:
    if isinstance(zones, geopandas.GeoSeries):
        zones = geopandas.GeoDataFrame(geometry=zones)
    if isinstance(zones, pd.DataFrame):
        table = table_files.from_frame(zones, "The table of zones")
    else:
        # A folder of one file is that file. Of several, it may be a shapefile or a geodatabase.
        first, *others = find_files([zones])
        if others and not any(own.suffix.lower() in _IN_FOLDERS for own in (first, *others)):
            raise InputError(f"{zones} holds {listing([first, *others], 3)}. Give --zones one.")
        if first.suffix.lower() in (".tif", ".tiff", ".hdf", ".nc") and not others:
            raise InputError(f"{first} is a raster, and --zones takes polygons. Check the order.")
        table = table_files.read_vector(as_path(zones) if others else first)
    if not getattr(table.frame, "active_geometry_name", None):
        raise InputError(
            f"{table.name} holds no shapes. --zones takes polygons, and --labels a table."
        )
    frame = table.frame.set_crs(typed_crs(crs), allow_override=True) if crs else table.frame
    if not frame.crs or not (frame.crs.is_geographic or frame.crs.is_projected):
        raise InputError(f"{table.name} has no CRS. Give it with --labels-crs, like EPSG:4326.")
    west, south, east, north = frame.total_bounds
    if frame.crs.is_geographic and max(-south, north, -west / 4, east / 4) > 90.001:
        swapped = max(-west, east, -south / 4, north / 4) <= 90
        remedy = (
            "Longitude and latitude look swapped." if swapped else "Give its CRS with --labels-crs."
        )
        raise InputError(f"{table.name} claims to be in degrees, and lies off the Earth. {remedy}")
    return Table(table.name, frame)


def keys_of(shapes: Table, column: str | None) -> pd.Series:
    if column is None:
        return shapes.frame.index.to_series().astype("str")
    return shapes.texts(column).str.replace(r"^(\d+)\.0$", r"\1", regex=True)


def dissolved(
    table: Table, column: str | None, place: str | None, left_out: Tally
) -> tuple[np.ndarray, geopandas.GeoSeries, np.ndarray]:
    """Make one valid shape of each key's rows, which may be its parts, or one for each year.

    Gives the keys, the shapes and the places.
    """
    keys, shapes = keys_of(table, column), table.frame.geometry.to_numpy().copy()
    if (
        others := np.isin(shapely.get_dimensions(shapes), (0, 1)) & ~shapely.is_empty(shapes)
    ).any():
        kinds = listing(table.frame.geom_type[others].unique())
        raise InputError(
            f"{table.name} holds {kinds} shapes. Zones are polygons; points go with --sites."
        )
    faulty = ~shapely.is_valid(shapes) | ~np.isin(shapely.get_type_id(shapes), (3, 6))
    for n in np.flatnonzero(faulty):
        mended = shapely.get_parts(
            shapely.make_valid(shapes[n], method="structure", keep_collapsed=False)
        )
        shapes[n] = shapely.union_all(mended[shapely.get_dimensions(mended) == 2])
    bare, nameless = ~(shapely.area(shapes) > 0), (keys == "").to_numpy()
    left_out.add_named("zone", "with no area", keys[bare])
    left_out.add("zone", "with no key", (nameless & ~bare).sum())
    table, keys, shapes = (
        table.rows(~bare & ~nameless),
        keys[~bare & ~nameless],
        shapes[~bare & ~nameless],
    )
    if not len(keys):
        raise InputError("\n".join([f"{table.name} holds no zone.", *left_out.lines()]))
    same = matchable(keys).reset_index(drop=True)
    attributes = table.frame.drop(columns=table.frame.active_geometry_name).astype("str")
    for rows in same[same.duplicated(keep=False)].groupby(same).groups.values():
        if not shapely.equals_exact(shapes[rows], shapes[rows[0]]).all():
            if len(attributes.iloc[rows].drop_duplicates()) > 1:
                unique = [c for c in attributes if attributes[c].is_unique]
                raise InputError(
                    f"{table.name} has {len(rows)} different zones whose {column} is "
                    f"{keys.iloc[rows[0]]}. Give --key a column that tells them apart"
                    + (f": {listing(unique)}." if unique else ", or dissolve them into one.")
                )
            shapes[rows[0]] = shapely.union_all(shapes[rows])
    first = ~same.duplicated().to_numpy()
    names, places = (
        own[first].to_numpy(dtype=object) for own in (keys, table.texts(place) if place else keys)
    )
    return names, geopandas.GeoSeries(shapes[first], crs=table.frame.crs), places
