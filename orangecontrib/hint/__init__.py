"""HINT for Orange: feature hierarchies by function decomposition.

This package exports `HINTLearner`, `HINTModel`, `C45Learner` and the preprocessors `RemoveRedundant` and
`ConstructFeatures`. The scikit-learn estimators are in `orangecontrib.hint.estimators`.
"""

from importlib import import_module
from typing import Any

# Widget discovery imports this package at each start of Canvas, so the exports are imported lazily.
_MODULES = {
    "HINTLearner": "learner",
    "HINTModel": "model",
    "RemoveRedundant": "redundancy",
    "ConstructFeatures": "construction",
    "C45Learner": "c45",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
