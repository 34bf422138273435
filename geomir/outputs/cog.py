"""Maps as Cloud-Optimised GeoTIFFs."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import rasterio
import xarray as xr

from geomir import __version__
from geomir.readers.scene import crs_of, extent_of, step_of
from geomir.readers.tiff_file import MAP_TAG

COG_OPTIONS = {
    "driver": "COG",
    "compress": "deflate",
    "predictor": "yes",
    "overview_resampling": "average",
}


def write_cog(layers: xr.Dataset, path: Path, tags: Mapping[str, str]) -> None:
    """Write each variable of a north-up map as a named float32 band, NaN where it has no value."""
    west, _, _, north = extent_of(layers)
    # GDAL reports some failures to write only in its log, so Python writes the finished bytes.
    with rasterio.MemoryFile() as memory:
        with memory.open(
            height=layers.sizes["y"],
            width=layers.sizes["x"],
            count=len(layers.data_vars),
            dtype="float32",
            nodata=np.nan,
            crs=crs_of(layers),
            transform=rasterio.Affine(
                step_of(layers, "x"), 0, west, 0, step_of(layers, "y"), north
            ),
            **COG_OPTIONS,
        ) as raster:
            for band, (name, layer) in enumerate(layers.data_vars.items(), start=1):
                raster.write(layer.values.astype(np.float32, copy=False), band)
                raster.set_band_description(band, str(name))
                raster.set_band_unit(band, layer.attrs.get("units", ""))
            raster.update_tags(**tags, **{MAP_TAG: __version__})
        path.write_bytes(memory.getbuffer())
