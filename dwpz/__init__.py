"""Learn for many users with few examples each, by finding out whose data helps whom.

Each command is the function of the same name here. They load on first use, so importing dwpz is instant.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "DwpzError": "errors",
    "ParzenTransferClassifier": "estimator",
    "TargetSplit": "estimator",
    "evaluate": "batch.evaluate",
    "explain": "serving.api",
    "fit": "batch.fit",
    "forget": "batch.forget",
    "gc": "store.gc",
    "ingest": "batch.ingest",
    "load": "serving.api",
    "predict": "serving.api",
    "recommend": "serving.api",
    "report": "reporting.api",
    "rollback": "store.history",
    "run": "batch.job",
    "similar": "serving.api",
    "status": "store.history",
    "synth": "data.synth",
    "verify": "store.verify",
    "weights": "serving.api",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dwpz' has no attribute {name!r}")
    return getattr(import_module(f"dwpz.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
