"""Describing tables of labels, zones and truth."""

from collections.abc import Sequence
from pathlib import Path

from geomir import labels
from geomir.bags import Tally
from geomir.errors import InputError, listing
from geomir.labels import aeronet, nass, tables, truth
from geomir.labels.keyed import KEYS
from geomir.workflows.describing.plain import About, spread_of


def of_labels(paths: Sequence[Path]) -> About:
    left_out = Tally()
    try:
        sites = labels.read_sites(list(paths), labels.Columns(), left_out)
    except InputError as error:
        # A table that needs an option is still worth describing.
        table = labels.open_table(paths[0], labels.Columns())
        columns = list(table.frame.columns)
        if len(paths) == 1 and (known := _zones_or_nass(table)):
            return known
        if len(paths) == 1 and (aeronet.is_aeronet(columns) or table.frame.empty):
            raise
        if len(paths) > 1:
            return {"kind": "tables", "files": len(paths), "note": str(error)}
        about = {"kind": "table", "rows": len(table.frame), "columns": columns}
        return about | {"as_sites": f"bag --sites would say: {error}"} | _truth(paths[0])
    return {
        "kind": "labels",
        "sites": len(sites),
        "names": listing(sorted(set(sites.table["place"]))),
        "readings": len(sites.readings),
        "covers": sites.coverage(),
        "label": sites.label and str(sites.label),
        "values": spread_of(sites.readings["value"].to_numpy()),
        "left_out": left_out.as_dict(),
    }


def _truth(path: Path) -> About:
    try:
        marks = truth.read_marks(
            truth.open_truth(path, labels.Columns()), labels.Columns(), Tally()
        )
    except InputError:
        return {}
    about = {"targets": len(marks.shapes), "in": "pixels" if marks.in_pixels else "coordinates"}
    return {"as_truth": about | {"scenes": sorted(set(marks.scenes.tolist()) - {""})}}


def _zones_or_nass(table: tables.Table) -> About | None:
    frame = table.frame
    if nass.is_nass(list(frame.columns)):
        years, item = table.texts(table.column("Year", "NASS")), nass.item_column(table)
        return {
            "kind": "NASS table",
            "rows": len(frame),
            "counties": nass.keys(table).replace("", None).nunique(),
            "years": f"{years.min()} to {years.max()}",
            "data_items": table.texts(item).value_counts().to_dict() if item else None,
        }
    if (
        getattr(frame, "active_geometry_name", None)
        and frame.geom_type.str.endswith("Polygon").any()
    ):
        return {
            "kind": "zones",
            "zones": len(frame),
            "crs": frame.crs and frame.crs.name,
            "key": tables.find_column(frame.columns, KEYS),
            "columns": list(frame.columns.drop(frame.active_geometry_name)),
        }
    return None
