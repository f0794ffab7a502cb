"""Tables generated from a model: its full or sampled input space, labelled with its predictions."""

import math
from typing import Any

import numpy as np
from Orange.data import Table, Variable

from .conversion.tables import to_columns
from .engine.data.feature import Feature
from .engine.errors import InputError
from .engine.interpretation.sums.distributions import interpolate_quantiles
from .engine.model.lookup import enumerate_combinations
from .engine.runtime.arrays import CODE, Codes, Floats
from .engine.runtime.monitor import NULL_MONITOR, Monitor
from .engine.runtime.workers import make_row_slices
from .model import HINTModel

MAX_ROWS = 2_000_000
MAX_CELLS = 100_000_000


def count_combinations(model: HINTModel) -> int:
    """Return the size of the model's input space. Each interval of a numeric feature counts as one value."""
    return math.prod(_get_space_shape(model))


def space_table(
    model: HINTModel, n_rows: int | None = None, noise: float = 0.0, seed: int = 0, monitor: Monitor = NULL_MONITOR
) -> Table:
    """Generate rows from the input space of a classifier, labelled with its predictions.

    A discretized numeric feature gets a uniform random number from its interval. If a sum uses a feature as a number,
    the space is infinite: a sample then draws that feature from its training distribution, and the other features
    with replacement.

    Parameters
    ----------
    model : HINTModel
        A model with a categorical target.
    n_rows : int, default=None
        Number of combinations of input values to sample without replacement. None, or more than a finite space has,
        gives all combinations. The result is limited to 2,000,000 rows and 100,000,000 cells.
    noise : float, default=0.0
        Fraction of rows whose class is redrawn uniformly at random, possibly as the same class.
    seed : int, default=0
        Random seed.
    monitor : Monitor, default=NULL_MONITOR
        Progress and cancellation callbacks.

    Returns
    -------
    Orange.data.Table
        A table in `model.domain`. The attributes that the model does not use are missing.

    Examples
    --------
    >>> from orangecontrib.hint.samples import load_housing_model
    >>> from orangecontrib.hint.space import space_table
    >>> space_table(load_housing_model(), n_rows=100, noise=0.1).X.shape
    (100, 12)
    """
    from .engine.model.evaluation import encode_rows, evaluate_hierarchy  # widget discovery must not load Numba

    if not 0 <= noise <= 1 or (n_rows is not None and n_rows < 1):
        raise InputError(f"noise must be between 0 and 1, and n_rows at least 1; got {noise=}, {n_rows=}.")
    if model.hierarchy.gives_amounts:
        raise InputError(f"space_table needs a model of classes, and '{model.domain.class_var.name}' is numeric.")
    rng, features = np.random.default_rng(seed), model.hierarchy.features
    continuous_features, columns = model.hierarchy.continuous_features, to_columns(model.domain.attributes)
    codes = _sample_combinations(
        _get_space_shape(model), n_rows, rng, with_replacement=bool(continuous_features and n_rows)
    )
    variables = [model.domain[feature.name] for feature in features]
    x, y = np.full((len(codes), len(model.domain.attributes)), np.nan), np.empty(len(codes))
    for block in make_row_slices(len(codes)):
        monitor.report_progress(block.start / len(codes))
        for feature, variable, column in zip(features, variables, codes[block].T, strict=True):
            is_continuous = feature in continuous_features and (n_rows or not feature.cuts)
            cells = (
                interpolate_quantiles(feature, rng.random(len(column)))
                if is_continuous
                else _sample_feature_values(feature, variable, column, rng)
            )
            x[block, model.domain.index(variable)] = cells
        y[block] = evaluate_hierarchy(model.hierarchy, *encode_rows(model.hierarchy, columns, x[block])).values[:, -1]
    noisy_rows = rng.choice(len(y), round(noise * len(y)), replace=False)
    y[noisy_rows] = rng.integers(len(model.domain.class_var.values), size=len(noisy_rows))
    table = Table.from_numpy(model.domain, x, y)
    table.name = model.name
    return table


def _get_space_shape(model: HINTModel) -> tuple[int, ...]:
    return tuple(len(feature.known_values) for feature in model.hierarchy.features)


def _sample_combinations(
    shape: tuple[int, ...], n_rows: int | None, rng: np.random.Generator, with_replacement: bool
) -> Codes:
    """Return `n_rows` random combinations of codes, of shape (n_rows, len(shape)), or all if `n_rows` is None."""
    size = math.prod(shape)
    n_rows = n_rows if n_rows and with_replacement else min(size, n_rows or size)
    if n_rows > (limit := min(MAX_ROWS, MAX_CELLS // max(1, len(shape)))):
        raise InputError(f"{n_rows:,} rows are too many; the limit for this model is {limit:,}. Take a smaller sample.")
    # A space beyond int64 cannot be indexed, and duplicates in it are negligibly rare.
    if with_replacement or size > np.iinfo(np.int64).max:
        return rng.integers(shape, size=(n_rows, len(shape)), dtype=CODE)
    if n_rows == size:
        return enumerate_combinations(shape)
    flat_indices: Any = rng.choice(size, n_rows, replace=False)
    codes = np.empty((len(shape), n_rows), CODE)
    for column in reversed(range(len(shape))):
        flat_indices, codes[column] = np.divmod(flat_indices, shape[column])
    return codes.T


def _sample_feature_values(feature: Feature, variable: Variable, codes: Codes, rng: np.random.Generator) -> Floats:
    """Convert `codes` to cells of `variable`: value indices, or uniform random numbers within the intervals."""
    if feature.cuts is None:
        return np.array([variable.values.index(label) for label in feature.known_values])[codes]
    cuts = np.array(feature.cuts or [0.0])
    # The width assigned to the two unbounded intervals.
    outer_width = max(np.ptp(cuts) / len(cuts), np.abs(cuts).max() / 10) or 1.0
    edges = np.array([cuts[0] - outer_width, *feature.cuts, cuts[-1] + outer_width])
    low, high = edges[codes], edges[codes + 1]
    return np.minimum(rng.uniform(low, high), np.nextafter(high, -np.inf))
