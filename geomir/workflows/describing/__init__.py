"""What geomir sees in a file."""

from geomir import catalog, readers
from geomir.bags import Bags
from geomir.errors import InputError, listing
from geomir.files import PathLike, as_path, find_files, is_url
from geomir.labels import table_files
from geomir.models.saving import is_model, read_header
from geomir.readers import envi, matlab
from geomir.store import is_store, open_bags
from geomir.workflows.describing.plain import About
from geomir.workflows.describing.rasters import is_raster, of_rasters, of_scenes
from geomir.workflows.describing.saved import of_catalog, of_model, of_store
from geomir.workflows.describing.tables import of_labels
from geomir.workflows.table_bags import bag_table

__all__ = ["info"]

_RASTERS = readers.SUFFIXES + matlab.SUFFIXES


def info(path: PathLike | Bags | None = None) -> About:
    """Describe rasters, label files, a bag store, a model, or by default the catalog."""
    if path is None:
        return of_catalog(catalog.Catalog.load())
    if isinstance(path, Bags):
        return of_store(path)
    if is_url(path):
        return of_scenes([path])
    target = as_path(path)
    if target.suffix.lower() in (".yaml", ".yml"):
        return of_catalog(catalog.Catalog.load(target))
    if is_store(target):
        return of_store(open_bags(target))
    files = envi.by_header(find_files([path]))
    if len(files) == 1 and is_model(files[0]):
        return of_model(read_header(files[0]))
    if len(files) == 1 and files[0].suffix.lower() == ".npz":
        return of_store(bag_table(files[0])) | {"kind": "bags, for bag --table"}
    rasters = list(filter(is_raster, files))
    sheets = [f for f in files if f.suffix.lower() in table_files.SUFFIXES and not is_raster(f)]
    if rasters and sheets:
        return {"kind": "folder", "rasters": of_rasters(rasters), "labels": of_labels(sheets)}
    if rasters:
        return of_rasters(files)
    if sheets:
        return of_labels(sheets)
    known = listing(_RASTERS + table_files.SUFFIXES, 30)
    raise InputError(f"{path} is no bag store, model or catalog, and no file ending in {known}.")
