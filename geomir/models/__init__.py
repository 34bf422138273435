"""scikit-learn estimators over bags. Arrays in and out: no GDAL, Zarr or dask from here down."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from geomir.errors import UsageError, listing

if TYPE_CHECKING:
    from geomir.models.aggregated import AggregatedRegressor as AggregatedRegressor
    from geomir.models.attention import AttentionRegressor as AttentionRegressor
    from geomir.models.base import BagRegressor
    from geomir.models.mean import MeanRegressor as MeanRegressor

DEFAULT = "attention"

# Each lives in the module of its own name, and loads on first use, since most need torch.
MODELS = {
    "attention": "AttentionRegressor",
    "aggregated": "AggregatedRegressor",
    "mean": "MeanRegressor",
}


def model_class(name: str) -> "type[BagRegressor]":
    if name not in MODELS:
        raise UsageError(f"--model {name} is not one of {listing(MODELS)}.")
    return getattr(import_module(f"{__name__}.{name.replace('-', '_')}"), MODELS[name])


def __getattr__(name: str) -> Any:
    for key, class_name in MODELS.items():
        if class_name == name:
            return model_class(key)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
