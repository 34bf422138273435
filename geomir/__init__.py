"""Learn from labels that are coarser than pixels, and map what was learned."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from geomir.bags import Bags as Bags
    from geomir.errors import GeomirError as GeomirError
    from geomir.models.saving import load_model as load_model
    from geomir.readers import open_scene as open_scene
    from geomir.store import open_bags as open_bags
    from geomir.store import save_bags as save_bags
    from geomir.workflows.anomalies import rx as rx
    from geomir.workflows.chip_bags import bag_chips as bag_chips
    from geomir.workflows.describing import info as info
    from geomir.workflows.detection import detect as detect
    from geomir.workflows.evaluation import evaluate as evaluate
    from geomir.workflows.fetching import fetch as fetch
    from geomir.workflows.mapping import predict_map as predict_map
    from geomir.workflows.site_bags import bag_sites as bag_sites
    from geomir.workflows.table_bags import bag_table as bag_table
    from geomir.workflows.training import predict as predict
    from geomir.workflows.training import train as train
    from geomir.workflows.zone_bags import bag_zones as bag_zones

# Each name loads on first use, so that `import geomir` and `--help` stay instant.
_HOMES = {
    "Bags": "bags",
    "GeomirError": "errors",
    "bag_chips": "workflows.chip_bags",
    "bag_sites": "workflows.site_bags",
    "bag_table": "workflows.table_bags",
    "bag_zones": "workflows.zone_bags",
    "detect": "workflows.detection",
    "evaluate": "workflows.evaluation",
    "fetch": "workflows.fetching",
    "info": "workflows.describing",
    "load_model": "models.saving",
    "open_bags": "store",
    "open_scene": "readers",
    "predict": "workflows.training",
    "predict_map": "workflows.mapping",
    "rx": "workflows.anomalies",
    "save_bags": "store",
    "train": "workflows.training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'geomir' has no attribute {name!r}")
    return getattr(import_module(f"geomir.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
