site_name: geomir
theme: readthedocs
extra_css: [site.css]
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options: {show_root_heading: true, show_source: false, separate_signature: true}
nav:
  - index.md
  - Guides: [aerosol.md, yield.md, survey.md, ranking.md, python.md, large.md]
  - Data: [inputs.md, fetching.md, catalog.md, sites.md, zones.md, targets.md, tables.md, covariates.md]
  - Learning: [models.md, detectors.md, validation.md, uncertainty.md, outputs.md]
  - About: [figures.md, limits.md, api.md, citing.md, development.md, extending.md]
