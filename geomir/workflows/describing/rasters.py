"""Describing rasters."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyproj

from geomir import readers, sphere, units
from geomir.bags import Reading, Tally
from geomir.files import PathLike
from geomir.readers import envi, geotiff, lone, matlab, modis, stac, tiff_file
from geomir.readers.hdf4 import Hdf4File
from geomir.readers.placing import placement_of
from geomir.readers.scene import crs_of, features_of, masks_of, outline, shape_of, usual_features
from geomir.sampling import band_choice
from geomir.workflows.describing.plain import About
from geomir.workflows.rasters import coverage, outline_of


def is_raster(path: Path) -> bool:
    named = path.suffix.lower() in matlab.SUFFIXES or path.name.endswith(stac.ENDING)
    return named or bool(readers.reader_of(path, Reading()))


def _lone_scenes(paths: Sequence[Path]) -> About:
    """Describe hyperspectral scenes, or a MATLAB file of something else."""
    try:
        scene = lone.open_file(paths[0], Reading())
    except matlab.NoCube:
        about = {"kind": "MATLAB file", "arrays": matlab.described(matlab.variables(paths[0]))}
        return _lone_scenes(paths[1:]) if paths[1:] else about
    bands, placement = band_choice.bands_of(scene), placement_of(scene)
    first: About = {"name": str(paths[0]), "size": "{} rows, {} columns".format(*shape_of(scene))}
    first |= {
        "bands": band_choice.summary(bands),
        "bad_bands": len(band_choice.stored_bands(scene)) - len(bands),
    }
    first |= {"features": list(map(str, features_of(scene))), "crs": None}
    if placement:
        first |= {
            "crs": pyproj.CRS(placement.crs or "").name,
            "covers": sphere.area_text(*outline(scene), 5),
        }
        first["pixel"] = units.distance_text(
            float(f"{np.sqrt(placement.pixel_area_m2(shape_of(scene))):.4g}")
        )
    return {"kind": "rasters", "scenes": len(paths), "first" if paths[1:] else "scene": first}


def of_rasters(paths: Sequence[Path]) -> About:
    known = list(filter(is_raster, paths))
    if known[0].suffix.lower() in envi.SUFFIXES + matlab.SUFFIXES or _is_unplaced(known[0]):
        return _lone_scenes([path for path in known if path.suffix.lower() in lone.SUFFIXES])
    hdf = all(readers.reader_of(path, Reading()) is modis for path in paths)
    if hdf and not modis.find_sources(paths, Reading(), Tally()):
        return _other_hdf(paths)
    return of_scenes(paths)


def of_scenes(paths: Sequence[PathLike]) -> About:
    left_out = Tally()
    sources = readers.find_sources(list(paths), Reading(), left_out)
    scene = sources[0].open()
    about: About = {"kind": "rasters", "scenes": len(sources)}
    about["covers"] = coverage(sources, *outline_of(sources))
    first: About = {"name": sources[0].name, "size": "{} rows, {} columns".format(*shape_of(scene))}
    first["crs"] = _crs_name(wkt) if (wkt := crs_of(scene)) else "none (a swath)"
    usual = usual_features(scene)
    first |= {"features": list(map(str, usual)), "masks": list(masks_of(scene))}
    if others := [own.name for own in features_of(scene) if own not in usual]:
        first["other_bands"] = others
    first |= {key: scene.attrs[key] for key in ("geolocation", "cloud_mask") if key in scene.attrs}
    return about | {"first" if len(sources) > 1 else "scene": first, "left_out": left_out.as_dict()}


def _crs_name(wkt: str) -> str:
    crs = pyproj.CRS(wkt)
    unnamed = crs.name == "unknown" and crs.coordinate_operation
    return unnamed.method_name if unnamed else crs.name


def _is_unplaced(path: Path) -> bool:
    parts = tiff_file.parts_of(path, Reading()) if path.suffix.lower() in geotiff.SUFFIXES else []
    return len(parts) == 1 and not parts[0].layout.crs


def _other_hdf(paths: Sequence[Path]) -> About:
    files = [Hdf4File.open(path) for path in paths]
    return {
        "kind": "HDF4",
        "products": dict(Counter(modis.metadata.inventory(f).get("SHORTNAME", "?") for f in files)),
        "note": "No L1B radiances. Geolocation and cloud masks are read along with their granule.",
        "datasets": {name: list(shape) for name, shape in files[0].shapes.items()},
    }
