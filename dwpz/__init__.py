"""Learn for many users with few examples each, by finding out whose data helps whom.

Each command is the function of the same name here. They load on first use, so importing dwpz is instant.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_HOMES = {
    "DwpzError": "errors",
    "ParzenTransferClassifier": "estimators.classifier",
    "Recommender": "estimators.recommender",
    "TargetSplit": "estimators.split",
    "admit": "pipeline.ingest.nights",
    "audience": "pipeline.answers",
    "drop": "pipeline.ingest.nights",
    "evaluate": "pipeline.evaluate.api",
    "events": "pipeline.ingest.listing",
    "explain": "pipeline.answers",
    "fit": "pipeline.fit.api",
    "forget": "pipeline.forget",
    "gc": "pipeline.upkeep",
    "ingest": "pipeline.ingest.api",
    "load": "serving.api",
    "migrate": "pipeline.migration.api",
    "predict": "pipeline.answers",
    "recommend": "pipeline.answers",
    "report": "reporting.api",
    "rollback": "pipeline.upkeep",
    "run": "pipeline.jobs.api",
    "serve": "serving.http.server",
    "similar": "pipeline.answers",
    "status": "store.status",
    "synth": "data.synth.files",
    "verify": "store.verify",
    "weights": "pipeline.answers",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dwpz' has no attribute {name!r}")
    return getattr(import_module(f"dwpz.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
