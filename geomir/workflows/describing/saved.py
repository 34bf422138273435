"""Describing geomir's own files: catalogs, bag stores and models."""

from geomir import catalog, units
from geomir.bags import Bags, Recipe
from geomir.errors import without_secrets
from geomir.labels.sites import period_text
from geomir.sampling import band_choice
from geomir.workflows.describing.plain import About, spread_of


def of_catalog(found: catalog.Catalog) -> About:
    sources = {
        name: {
            "driver": entry.driver,
            "uri": without_secrets(entry.uri),
            "files": len(found.files(name)),
            "description": entry.metadata.description,
            **({"fetched_from": entry.remote.service} if entry.remote else {}),
            **entry.metadata.model_dump(
                mode="json", include={"licence", "citation"}, exclude_defaults=True
            ),
        }
        for name, entry in found.entries.items()
    }
    return {"kind": "catalog", "sources": sources}


def of_store(bags: Bags) -> About:
    return {
        "kind": "bag store",
        "bags": len(bags),
        "pixels": int(bags.counts.sum()),
        "places": len(set(bags.places)),
        "time": period_text(bags.table["time"].to_numpy()),
        "labels": spread_of(bags.labels),
        "recipe": bags.recipe and _recipe(bags.recipe),
        "left_out": bags.left_out.as_dict(),
        "left_out_by_name": bags.left_out.names,
    }


def of_model(header: About) -> About:
    about = {"kind": "model", **{key: header[key] for key in ("model", "settings", "training")}}
    if not header["recipe"]:
        return about | {"features": header["features"]}
    return about | {"recipe": _recipe(Recipe.model_validate(header["recipe"]))}


def _recipe(recipe: Recipe) -> About:
    return {
        "features": len(recipe.features) if recipe.photos else list(map(str, recipe.features)),
        **(recipe.photos.model_dump(mode="json") if recipe.photos else {}),
        **({"covariates": list(map(str, recipe.covariates))} if recipe.covariates else {}),
        "masks": list(recipe.masks),
        "label": recipe.label and str(recipe.label),
        "pixels": recipe.pixels or "all",
        **recipe.model_dump(include={"min_pixels", "seed"}),
        **_OF_KIND[recipe.kind](recipe),
        **recipe.reading.model_dump(exclude_none=True),
    }


def _of_sites(recipe: Recipe) -> About:
    radius, window = units.distance_text(recipe.radius_m), units.duration_text(recipe.window_s)
    return {"radius": radius, "window": window, "min_readings": recipe.min_readings}


def _of_zones(recipe: Recipe) -> About:
    about: About = {"typical_zone_side": units.distance_text(float(f"{2 * recipe.radius_m:.3g}"))}
    if recipe.calendar:
        about |= {"season": str(recipe.calendar.season), "dates": recipe.calendar.names}
    if recipe.mask_values:
        about |= {"mask_values": list(recipe.mask_values), "mask_share": recipe.mask_share}
    return about


def _of_chips(recipe: Recipe) -> About:
    assert recipe.spectra
    assert recipe.chipping
    spectra, chipping = recipe.spectra, recipe.chipping.model_dump(exclude={"window"})
    window = recipe.chipping.window
    return chipping | {
        "prescreen": "local-rx, window {},{}".format(*window) if window else "rx",
        "bands": band_choice.summary(spectra.bands),
        "bin": max(spectra.bins),
        "max_emissivity": spectra.emissivity,
    }


_OF_KIND = {"sites": _of_sites, "zones": _of_zones, "chips": _of_chips, "table": lambda _: {}}
