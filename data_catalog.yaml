# Where this project's rasters are, and what their own tags leave out.
# `geomir info` lists what each entry matches, and docs/catalog.md explains every field.
# With no raster named, `geomir bag` takes the one entry that matches files, or --source NAME.

meta:
  version: 1

modis_l1b:
  driver: modis_l1b
  uri: data/modis/**/*.hdf
  metadata:
    description: MODIS L1B granules, each beside its MOD03 and MOD35 files if there are any
    credit: NASA LAADS DAAC

modis_land:
  driver: modis_land
  uri: data/land/**/*.hdf
  metadata:
    description: Tiles of one MODIS land product, such as MOD09Q1 or MOD13Q1
    credit: NASA LP DAAC

flight_lines:
  driver: envi
  uri: data/flights/**/*.hdr
  metadata:
    description: Hyperspectral scenes, each an ENVI header beside its data file

scenes:
  driver: geotiff
  uri: data/scenes/**/*.tif
  metadata:
    description: One GeoTIFF for each overpass, dated by its tags or its name
