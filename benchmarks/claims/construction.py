"""Figures 7 and 8: C4.5 with constructed features."""

from pathlib import Path
from types import ModuleType

from Orange.data import Table

from orangecontrib.hint import C45Learner, ConstructFeatures
from orangecontrib.hint.experiments import feature_sweep
from orangecontrib.hint.experiments.scores import ACCURACY, TREE_SIZE

from .hierarchies import compute_accuracy, load_official_monk
from .page import DEFAULT, PAPER, Claim, Curves, Section, format_percent, format_table, save_plot
from .rediscovery import HOUSING_SIZED_MODELS, load_reference_model

CONSTRUCTORS = {PAPER: ConstructFeatures(method="min_complexity"), DEFAULT: ConstructFeatures()}
HOUSING_REPEATS = {PAPER: 10, DEFAULT: 2}
N_MONK_FEATURES, N_HOUSING_FEATURES = 15, 8
#: The relative reduction in error rate or node count that counts as considerable.
MIN_RELATIVE_REDUCTION = 0.25


def evaluate_feature_construction(suite: ModuleType, suite_directory: Path) -> Section:
    monks = {f"MONK{number}": load_official_monk(suite, number) for number in (1, 2)}
    sweeps = {name: _run_feature_sweep(train, N_MONK_FEATURES, None) for name, (train, _) in monks.items()}
    sweeps |= {
        name: _run_feature_sweep(load_reference_model(suite_directory, name).space, N_HOUSING_FEATURES, 0.01)
        for name in HOUSING_SIZED_MODELS
    }
    claims, rows = [], []
    for name, (scores, sizes) in sweeps.items():
        max_features = max(scores[PAPER])
        before, after = scores[PAPER][0] / 100, scores[PAPER][max_features] / 100
        measurement = f"{format_percent(before)} without new features, {format_percent(after)} with {max_features:g}"
        is_better = 1 - after <= (1 - MIN_RELATIVE_REDUCTION) * (1 - before)
        claims.append(Claim(f"New features raise C4.5's accuracy considerably ({name})", measurement, is_better))
        before, after = sizes[PAPER][0], sizes[PAPER][max_features]
        measurement = f"{before:.0f} nodes without new features, {after:.0f} with {max_features:g}"
        is_smaller = after <= (1 - MIN_RELATIVE_REDUCTION) * before
        claims.append(Claim(f"New features shrink C4.5's trees considerably ({name})", measurement, is_smaller))
    for name, (train, test) in monks.items():
        for method, constructor in CONSTRUCTORS.items():
            trees = (C45Learner()(ConstructFeatures(n, constructor.method)(train)) for n in (0, 2, N_MONK_FEATURES))
            cells = (f"{format_percent(compute_accuracy(tree, test))}, {tree.node_count()} nodes" for tree in trees)
            rows.append((name, method, *cells))
    paragraphs = [
        f"We call a change considerable if it takes away {MIN_RELATIVE_REDUCTION:.0%} of the errors or of the nodes. "
        "As in the paper, the MONK samples are cross-validated in 10 folds, and the others are learned from "
        f"{HOUSING_REPEATS[PAPER]} samples of 1% ({HOUSING_REPEATS[DEFAULT]} for the default method) and tested on "
        "the rest. Features are built from the training rows alone. Each line is C4.5 with one method's features.",
        "The paper's features each join two inputs. The default method's may build on each other, so one of them can "
        "hold a whole hierarchy: the tree is then small because the work has moved into the feature.",
        save_plot("accuracy", "New features", "Accuracy (%)", {name: scores for name, (scores, _) in sweeps.items()}),
        save_plot("tree-size", "New features", "Nodes", {name: sizes for name, (_, sizes) in sweeps.items()}),
        "Learned from a whole official sample, and tested on all 432 rows:",
        format_table(["Data", "Features by", "None", "Two", f"Up to {N_MONK_FEATURES}"], rows),
    ]
    return Section("Figures 7 and 8: new features for C4.5", claims, paragraphs)


def _run_feature_sweep(data: Table, n_features: int, train_fraction: float | None) -> tuple[Curves, Curves]:
    """Return accuracy (%) and tree size by method and feature count. Cross-validate if `train_fraction` is None."""
    scores, sizes = {}, {}
    for method, constructor in CONSTRUCTORS.items():
        repeats = HOUSING_REPEATS[method]
        results = feature_sweep(
            data, max_features=n_features, constructor=constructor, share=train_fraction, repeats=repeats
        )
        if failures := results.failures():
            raise SystemExit(failures[0])
        scores[method] = dict(zip(results.x_values, 100 * results.curve(0, ACCURACY).mean, strict=True))
        sizes[method] = dict(zip(results.x_values, results.curve(0, TREE_SIZE).mean, strict=True))
    return scores, sizes
