"""Sample tables, most of them generated from their definitions. See `load_sample`."""

import os
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from Orange.data import Table
from Orange.data.table import get_sample_datasets_dir

from ..engine.options import validate_choice
from . import defaults, housing, monk, rents
from .housing import HOUSING_FILE, load_housing_model
from .paper import make_table_1

__all__ = ["HOUSING_FILE", "SAMPLES", "Sample", "load_housing_model", "load_sample"]


class Sample(NamedTuple):
    title: str
    description: str
    factory: Callable[[], Table]


_SURROGATE_MODEL_NOTE = (
    "The model is a model-made stand-in for the paper's, which is not public: it has the published shape, "
    "but all its tables except one are made up."
)


def _build_monk_samples(number: int) -> dict[str, Sample]:
    problem = monk.PROBLEMS[number]
    rule = f"The class is 1 if {problem.definition}."
    noise = f" {problem.n_flipped} of the classes are flipped." if problem.n_flipped else ""
    return {
        f"monk-{number}": Sample(
            f"MONK {number}, training rows",
            f"{rule} A seeded sample of {problem.n_training} of the 432 combinations of six inputs, as many as "
            f"the official sample of Thrun et al. has.{noise}",
            partial(monk.make_training_sample, number),
        ),
        f"monk-{number}-all": Sample(
            f"MONK {number}, all rows",
            f"{rule} All 432 combinations of the six inputs, without noise, to test a model on.",
            partial(monk.make_full_space, number),
        ),
    }


SAMPLES = {
    "table-1": Sample(
        "The paper's Table 1",
        "Eleven rows of y = max(x1, min(x2, x3)): small enough to follow a decomposition by hand.",
        make_table_1,
    ),
    **_build_monk_samples(1),
    **_build_monk_samples(2),
    **_build_monk_samples(3),
    "housing-loans": Sample(
        "Housing loans (stand-in)",
        f"{housing.N_ROWS:,} loan applications, 4% of all combinations of 12 inputs, ranked into nine priority "
        f"classes by a hierarchical decision model. {_SURROGATE_MODEL_NOTE}",
        housing.make_clean_sample,
    ),
    "housing-loans-all": Sample(
        "Housing loans (stand-in), all rows",
        f"All 194,400 combinations of the 12 inputs, with their priority classes. {_SURROGATE_MODEL_NOTE}",
        housing.make_full_space,
    ),
    "housing-loans-noisy": Sample(
        "Housing loans (stand-in), noisy",
        f"{housing.N_NOISY_ROWS:,} applications as real records come: earnings, children and age are numbers, "
        f"{housing.MISSING_FRACTION:.0%} of the cells are missing, {housing.NOISE:.0%} of the classes are redrawn at "
        f"random, and two columns are irrelevant. {_SURROGATE_MODEL_NOTE}",
        housing.make_noisy_sample,
    ),
    "rents": Sample(
        "Rents of flats (numeric target)",
        f"{rents.N_ROWS:,} made-up flats from a model-made formula. The rent grows with the area, and is multiplied by "
        "factors for the district and the condition. A high floor raises it with a lift, and lowers it without one. "
        f"The noise is {rents.NOISE:.0%}, and one column is irrelevant.",
        rents.make_rents,
    ),
    "loan-defaults": Sample(
        "Loan defaults (model-made)",
        f"{defaults.N_ROWS:,} made-up loans with a rare class. The risk of default grows with debt over income and "
        "with late payments, falls with age, and is high for tenants without a steady job. The region is irrelevant.",
        defaults.make_loan_defaults,
    ),
    "heart-disease": Sample(
        "Heart disease (real data)",
        "303 patients of the Cleveland Clinic, with numbers, a few missing values and no known hierarchy. The class "
        "is the narrowing of a major vessel. Collected by R. Detrano for the UCI Machine Learning Repository; "
        "this is the copy that comes with Orange.",
        partial(Table.from_file, os.path.join(get_sample_datasets_dir(), "heart_disease.tab")),
    ),
}


def load_sample(name: str) -> Table:
    """Return a sample table. Generated samples are seeded, so every call returns the same rows.

    Parameters
    ----------
    name : str
        A key of `SAMPLES`, whose values have a `title` and a `description`:

        - "table-1": the paper's Table 1.
        - "monk-1", "monk-2", "monk-3": training samples of the MONK problems. Append "-all" for all 432 rows.
        - "housing-loans", "housing-loans-all", "housing-loans-noisy": from a model-made surrogate of the paper's model.
        - "rents": synthetic, with a numeric target.
        - "loan-defaults": synthetic, with a rare class.
        - "heart-disease": real data, from Orange.

    Returns
    -------
    Orange.data.Table

    Examples
    --------
    >>> from orangecontrib.hint.samples import load_sample
    >>> load_sample("monk-1").X.shape
    (124, 6)
    """
    validate_choice("The sample", name, list(SAMPLES))
    table = SAMPLES[name].factory()
    table.name = name
    return table
