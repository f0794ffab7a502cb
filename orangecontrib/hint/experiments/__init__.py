"""The paper's experiments, for any data and any Orange learners.

The fits run through joblib, so `with joblib.parallel_config(backend="dask"):` distributes them over a Dask
cluster. The samples are drawn before the jobs are dispatched, so the results do not depend on the backend.
"""

from .curve import learning_curve
from .results import Results
from .sweep import feature_sweep

__all__ = ["Results", "feature_sweep", "learning_curve"]
