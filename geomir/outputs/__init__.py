"""Files for people and for QGIS: maps, pictures and tables."""
