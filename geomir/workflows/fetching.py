"""From a source's name, some places and a period, to files on disk."""

import logging
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import geopandas
import pandas as pd

from geomir import units
from geomir.bags import Tally
from geomir.catalog import Catalog, Entry, Wanted, services, transfers
from geomir.errors import OutputError, ServiceError, UsageError, counted, listing
from geomir.files import PathLike, as_list, expand, output_path, staged
from geomir.labels import Columns, Tables, read_sites
from geomir.labels.conditions import chosen_rows, conditions, has_comparison, require_present
from geomir.labels.polygons import read_polygons
from geomir.workflows.rasters import around_zones

log = logging.getLogger("geomir")

_OF_IMAGERS = (".dat", ".bz2", ".nc", ".h5", ".hdf", ".nat")


def fetch(
    name: str,
    *,
    sites: Tables | None = None,
    zones: PathLike | geopandas.GeoDataFrame | None = None,
    bbox: str | Sequence[float] | None = None,
    start: Any = None,
    end: Any = None,
    radius: str | float = "20km",
    window: str = "30min",
    min_readings: int | None = None,
    label: str | None = None,
    where: Mapping[str, Any] | None = None,
    x: str | None = None,
    y: str | None = None,
    time: str | None = None,
    labels_crs: str | None = None,
    dry_run: bool = False,
    out: PathLike | None = None,
) -> pd.DataFrame:
    """Download a source of the catalog, and give each file's ``path``, ``bytes`` and ``status``.

    With `sites`, only overpasses that have a label are taken, and the period is by default that of
    the labels. A file that is already there is kept, so a fetch that was stopped can be run again.
    The result's ``attrs`` give the ``folder``, what was ``left_out``, and the ``citation``.

    The other arguments are the options of ``geomir fetch``.
    """
    catalog, left_out = Catalog.load(), Tally()
    entry = catalog.entry(name)
    if not entry.remote:
        raise UsageError(
            f"{name} has no remote in the catalog. Put its files at {listing([entry.uri])}."
        )
    if sum(own is not None for own in (sites, zones, bbox)) > 1:
        raise UsageError("Give only one of --sites, --zones and --bbox.")
    folder = output_path(out) or catalog.folder(name)
    wanted, chosen = Wanted.of(start, end, bbox), conditions(where)
    if entry.remote.service == "nass":
        if has_comparison(chosen):
            raise UsageError("NASS takes only --where TERM=VALUE.")
        wanted, chosen = replace(wanted, where=chosen), {}
    if entry.remote.service == "aeronet" and (names := _names(sites)):
        wanted = replace(wanted, names=names)
    elif sites is not None:
        labels = read_sites(sites, Columns(label, x, y, time, None, labels_crs, chosen), left_out)
        reach = units.metres(radius, "--radius"), units.seconds(window, "--window")
        wanted = wanted.at(labels, *reach, min_readings or labels.min_readings)
    elif zones is not None:
        require_present([shapes := read_polygons(zones, labels_crs)], chosen)
        shapes = chosen_rows(shapes, chosen, left_out, "zone")
        wanted = around_zones(wanted, shapes.frame.geometry)
    elif chosen:
        raise UsageError("--where chooses among --sites or --zones, or the rows of NASS.")

    order = services.order(entry.remote, wanted, left_out, dry_run=dry_run)
    files = _listed(order, folder, entry)
    if out is None and (astray := [own for own in files.index if not catalog.finds(name, own)]):
        raise UsageError(
            f"The uri of {name} would not match {folder / astray[0]}. Change it, or pass --out."
        )
    needed = files[files["status"] == "wanted"]
    files.attrs |= {"folder": str(folder), "driver": entry.driver, "found": _found(files, needed)}
    if not dry_run and len(files):
        log.warning(files.attrs["found"])
        files = _download(order, files, folder, left_out)
    about = entry.metadata
    files.attrs |= {
        "left_out": left_out.lines(),
        "licence": about.licence,
        "citation": about.citation,
    }
    return files


def _names(sites: Any) -> tuple[str, ...]:
    """AERONET's sites may be given by name."""
    given = as_list(sites)
    if not all(isinstance(own, str) and not expand(own) for own in given):
        return ()
    return tuple(name.strip() for own in given for name in own.split(",") if name.strip())


def _listed(order: transfers.Order, folder: Path, entry: Entry) -> pd.DataFrame:
    rows = {}
    for own in order.downloads:
        path = transfers.target(folder, own.name, entry.suffixes or _OF_IMAGERS)
        here = transfers.is_here(own, path)
        rows[own.name] = (
            path,
            path.stat().st_size if here else own.size,
            "kept" if here else "wanted",
        )
    table = pd.DataFrame.from_dict(rows, "index", columns=["path", "bytes", "status"])
    return table.astype({"bytes": "Int64"})


def _found(files: pd.DataFrame, needed: pd.DataFrame) -> str:
    size = units.size_text(needed["bytes"].sum())
    if (unknown := needed["bytes"].isna()).any():
        size = "of unknown size" if unknown.all() else f"over {size}"
    found = f"Found {counted(len(files), 'file')}"
    return f"{found}, of which {len(needed):,} to fetch" + (f": {size}." if len(needed) else ".")


def _download(
    order: transfers.Order, files: pd.DataFrame, folder: Path, left_out: Tally
) -> pd.DataFrame:
    needed = files[files["status"] == "wanted"]
    folder.mkdir(parents=True, exist_ok=True)
    begun = sum(part.stat().st_size for part in folder.glob(".*.part"))
    if needed["bytes"].sum() - begun > (free := shutil.disk_usage(folder).free):
        raise OutputError(f"{folder} has only {units.size_text(free)} free. Choose another --out.")
    if order.records:
        with staged(folder, overwrite=True) as scratch:
            for name, text in order.records.items():
                transfers.target(scratch, name, [".json"]).write_text(text, "utf-8")
    failures = transfers.run(order, dict(needed["path"]))
    empty = [name for name, own in failures.items() if isinstance(own, transfers.NoData)]
    left_out.add_named("request", "with no data", empty)
    files = files.drop(empty)
    if errors := [str(own) for name, own in sorted(failures.items()) if name not in empty]:
        lines = [f"{len(errors):,} of {counted(len(files), 'file')} did not come:", *errors[:5]]
        raise ServiceError("\n  ".join(lines) + "\nThe rest are kept. Run this again to finish.")
    sizes = [path.stat().st_size for path in files["path"]]
    return files.assign(bytes=sizes, status=files["status"].replace("wanted", "fetched"))
