"""Compatibility with the APIs that scikit-learn renamed in 1.6.

Orange's installers ship 1.5, and an upgrade would break users' saved models.
"""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils import validation

_HAS_VALIDATE_DATA = hasattr(validation, "validate_data")

#: The keyword argument that makes `check_array` accept NaN and infinity.
ALLOW_NON_FINITE = {"ensure_all_finite" if _HAS_VALIDATE_DATA else "force_all_finite": False}


def validate_columns(estimator: BaseEstimator, x: Any, **options: Any) -> None:
    """Record the names and the number of the columns of `x` on `estimator`, or with `reset=False`, check them."""
    if _HAS_VALIDATE_DATA:
        validation.validate_data(estimator, x, skip_check_array=True, **options)
    else:
        estimator._validate_data(x, cast_to_ndarray=False, **options)


class TaggedEstimator(BaseEstimator):
    """An estimator whose tags declare that it requires a target, and accepts strings, NaN and sparse matrices."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _more_tags(self) -> dict[str, Any]:
        return {"requires_y": True, "allow_nan": True, "X_types": ["2darray", "sparse", "string"]}
