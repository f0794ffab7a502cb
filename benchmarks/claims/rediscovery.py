"""Figures 5 and 6, and the other expert models: recovering a known model from a sample of its input space."""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from Orange.data import Table

from orangecontrib.hint import C45Learner, HINTLearner
from orangecontrib.hint.dexi import read_dexi
from orangecontrib.hint.engine.model.hierarchy import Hierarchy
from orangecontrib.hint.samples import load_housing_model
from orangecontrib.hint.space import space_table

from .hierarchies import PAPER_LEARNER
from .page import C45, DEFAULT, PAPER, Claim, Section, format_percent, format_table, save_hierarchy_image, save_plot

LEARNERS = {PAPER: PAPER_LEARNER, DEFAULT: HINTLearner(), C45: C45Learner()}
REPEATS = {PAPER: 10, DEFAULT: 3, C45: 10}
CURVE_PERCENTS = {PAPER: (0.25, 0.5, 1, 1.5, 2, 3, 4), DEFAULT: (0.25, 0.5, 1, 3), C45: (0.25, 0.5, 1, 2, 3, 4)}
STABILITY_SAMPLE_SIZES = (4000, 8000, 16000)
EXPERT_PERCENTS = (3, 10, 30)
HOUSING_SIZED_MODELS = ("housing", "enterprise")

Structure = frozenset[frozenset[str]]


@dataclass(frozen=True, eq=False)
class ReferenceModel:
    name: str
    space: Table
    concepts: Structure

    def compute_sample_size(self, percent_of_space: float) -> int:
        return round(len(self.space) * percent_of_space / 100)


class Trial(NamedTuple):
    accuracy: float  # on the rows of the input space outside the training sample
    hierarchy: Hierarchy | None  # None for C4.5


def evaluate_structure_stability(suite_directory: Path) -> Section:
    claims, rows = [], []
    for reference in (load_reference_model(suite_directory, name) for name in HOUSING_SIZED_MODELS):
        for n_rows in STABILITY_SAMPLE_SIZES:
            trials = _run_trials(reference, PAPER, n_rows)
            counts = Counter(_get_structure(trial.hierarchy) for trial in trials)
            rows.append(
                (
                    reference.name,
                    f"{n_rows:,}",
                    len(counts),
                    _format_trial_count(max(counts.values()), trials),
                    _format_mean_recovered(reference, trials),
                )
            )
        trials = _run_trials(reference, PAPER, 8000)
        modal_count = max(Counter(_get_structure(trial.hierarchy) for trial in trials).values())
        statement = f"Most samples of 8,000 rows give the same hierarchy ({reference.name})"
        measurement = f"{_format_trial_count(modal_count, trials)} give the commonest one"
        claims.append(Claim(statement, measurement, modal_count > len(trials) / 2))
        statement = f"Most samples of 8,000 rows give the model's own concepts ({reference.name})"
        claims.append(_check_rediscovery(statement, reference, trials))
    first_hierarchy = _run_trials(load_reference_model(suite_directory, "housing"), PAPER, 8000)[0].hierarchy
    assert first_hierarchy is not None
    paragraphs = [
        "Two concepts count as the same if the same inputs are below them, and two hierarchies if all their concepts "
        "of several inputs do. Bound sets of two split a table of three inputs in one of three ways, so hierarchies "
        "can differ and still have all of the model's concepts.",
        format_table(
            ["Model", "Rows", "Different hierarchies", "Samples with the commonest", "Model's concepts found"], rows
        ),
        save_hierarchy_image("housing", "The hierarchy from the first sample of 8,000 housing rows", first_hierarchy),
    ]
    return Section("Figure 5: a stable structure", claims, paragraphs)


def evaluate_learning_curves(suite_directory: Path) -> Section:
    claims, panels, rows = [], {}, []
    for reference in (load_reference_model(suite_directory, name) for name in HOUSING_SIZED_MODELS):
        curves = {
            method: {
                train_percent: _compute_mean_accuracy(
                    _run_trials(reference, method, reference.compute_sample_size(train_percent))
                )
                for train_percent in train_percents
            }
            for method, train_percents in CURVE_PERCENTS.items()
        }
        panels[reference.name] = {method: {x: 100 * y for x, y in curve.items()} for method, curve in curves.items()}
        for method, curve in curves.items():
            cells = (
                format_percent(curve[train_percent]) if train_percent in curve else ""
                for train_percent in CURVE_PERCENTS[PAPER]
            )
            rows.append((reference.name, method, *cells))
        trials = [
            trial
            for train_percent in (3, 4)
            for trial in _run_trials(reference, PAPER, reference.compute_sample_size(train_percent))
        ]
        n_exact, min_accuracy = sum(trial.accuracy == 1 for trial in trials), min(trial.accuracy for trial in trials)
        measurement = (
            f"no error in {_format_trial_count(n_exact, trials)} samples of 3% and 4%; "
            f"the worst scores {format_percent(min_accuracy)}"
        )
        claims.append(
            Claim(f"Accuracy is 100% from 3% of the space up ({reference.name})", measurement, min_accuracy == 1)
        )
    c45_wins = [
        f"on {name} at {', '.join(train_percents)}"
        for name, panel_curves in panels.items()
        if (
            train_percents := [
                f"{train_percent:g}%"
                for train_percent, score in panel_curves[C45].items()
                if score > panel_curves[PAPER][train_percent]
            ]
        )
    ]
    paragraphs = [
        f"Accuracy is measured on all the rest of the space, and averaged over {REPEATS[PAPER]} random samples "
        f"({REPEATS[DEFAULT]} for the default method). "
        + (
            f"C4.5 beats the paper's method {', and '.join(c45_wins)}."
            if c45_wins
            else "C4.5 never beats the paper's method."
        ),
        save_plot("learning-curves", "Training share (%)", "Accuracy (%)", panels),
        format_table(["Model", "Learner", *(f"{train_percent:g}%" for train_percent in CURVE_PERCENTS[PAPER])], rows),
    ]
    return Section("Figure 6: learning curves", claims, paragraphs)


def evaluate_expert_models(suite_directory: Path) -> Section:
    claims, rows = [], []
    for reference in (load_reference_model(suite_directory, name) for name in ("nursery", "employ", "enterprise")):
        cases = [*((PAPER, train_percent) for train_percent in EXPERT_PERCENTS), (DEFAULT, EXPERT_PERCENTS[0])]
        for method, train_percent in cases:
            trials = _run_trials(reference, method, n_rows := reference.compute_sample_size(train_percent))
            rows.append(
                (
                    reference.name,
                    method,
                    f"{train_percent}%",
                    f"{n_rows:,}",
                    format_percent(_compute_mean_accuracy(trials)),
                    _format_mean_recovered(reference, trials),
                )
            )
        candidate_claims = [
            _check_rediscovery(
                f"The {reference.name} model is rediscovered",
                reference,
                _run_trials(reference, PAPER, reference.compute_sample_size(train_percent)),
                f"from {train_percent}% of the space, ",
            )
            for train_percent in EXPERT_PERCENTS
        ]
        claims.append(next((claim for claim in candidate_claims if claim.holds), candidate_claims[-1]))
    paragraphs = [
        "The paper gives no sample sizes for these. We count a model as rediscovered if, at one of the shares below, "
        "most samples give all its concepts.",
        format_table(["Model", "Learner", "Share", "Rows", "Accuracy on the rest", "Model's concepts found"], rows),
    ]
    return Section("The nursery, employ and enterprise models", claims, paragraphs)


@cache
def load_reference_model(suite_directory: Path, name: str) -> ReferenceModel:
    model = load_housing_model() if name == "housing" else read_dexi(suite_directory / "models" / f"{name}.dxi")
    return ReferenceModel(name, space_table(model), _get_structure(model.hierarchy))


@cache
def _run_trials(reference: ReferenceModel, method: str, n_rows: int) -> list[Trial]:
    """Fit `method` to `REPEATS[method]` random samples of `n_rows` rows from the input space of `reference`."""
    trials, space = [], reference.space
    for seed in range(REPEATS[method]):
        order = np.random.default_rng(seed).permutation(len(space))
        model = LEARNERS[method](space[order[:n_rows]])
        is_correct = model(space) == space.Y
        trials.append(Trial(float(is_correct[order[n_rows:]].mean()), getattr(model, "hierarchy", None)))
    return trials


def _get_structure(hierarchy: Hierarchy | None) -> Structure:
    """Return the leaf sets of the inner concepts that cover more than one feature, but not all."""
    assert hierarchy is not None
    groups = (concept.leaves for concept in hierarchy.inner_concepts)
    return frozenset(leaves for leaves in groups if 1 < len(leaves) < len(hierarchy.features))


def _check_rediscovery(statement: str, reference: ReferenceModel, trials: list[Trial], prefix: str = "") -> Claim:
    n_complete = sum(reference.concepts <= _get_structure(trial.hierarchy) for trial in trials)
    measurement = (
        f"{prefix}{_format_trial_count(n_complete, trials)} samples give all its concepts; "
        f"the mean is {_format_mean_recovered(reference, trials)}"
    )
    return Claim(statement, measurement, n_complete > len(trials) / 2)


def _format_mean_recovered(reference: ReferenceModel, trials: list[Trial]) -> str:
    mean = fmean(len(reference.concepts & _get_structure(trial.hierarchy)) for trial in trials)
    return f"{round(mean, 1):g} of {len(reference.concepts)}"


def _compute_mean_accuracy(trials: list[Trial]) -> float:
    return fmean(trial.accuracy for trial in trials)


def _format_trial_count(count: int, trials: list[Trial]) -> str:
    return f"{count} of {len(trials)}"
