"""Evaluate the default method on the suite's `everyday`, `planted` and `awkward` tables."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import (
    N_THREADS,
    compute_geometric_mean,
    create_suite_parser,
    encode_one_hot,
    load_suite,
    print_table,
    time_call,
    to_tables,
)
from Orange.data import Domain, Table, table_from_frame
from Orange.regression import TreeLearner

from orangecontrib.hint import ConstructFeatures, HINTLearner
from orangecontrib.hint.estimators import HINTClassifier, HINTRegressor

_LOSS_FLOOR = 0.01  # added to both losses of a ratio, as the suite defines it
_REGRESSION_GROUPS = ("amounts", "scores")


def fit_estimator(train: pd.DataFrame, weights: Any = None) -> Any:
    x, y = train.iloc[:, :-1], train.iloc[:, -1]
    return (HINTClassifier if y.dtype == "category" else HINTRegressor)(n_jobs=N_THREADS).fit(x, y, weights)


def get_learned_concepts(model: Any) -> set[frozenset[str]]:
    """Return the leaf sets of the concepts with more than one leaf, excluding the root of a scorecard."""
    hierarchy = model.hierarchy_
    concepts = hierarchy.inner_concepts if hierarchy.root.kind == "sum" else hierarchy.concepts
    return {concept.leaves for concept in concepts if len(concept.leaves) > 1}


def compute_loss(model: Any, test: pd.DataFrame) -> float:
    """Return the suite's loss on `test`: the Brier score for a categorical target, the RMSE for a numeric one."""
    x, y = test.iloc[:, :-1], test.iloc[:, -1]
    if y.dtype != "category":
        return everyday.loss(y.to_numpy(), model.predict(x))
    probabilities = pd.DataFrame(model.predict_proba(x), columns=model.classes_).reindex(columns=y.cat.categories)
    return everyday.loss(y.cat.codes.to_numpy(), probabilities.fillna(0).to_numpy())


def compute_loss_ratio(loss: Any, baseline_loss: Any) -> Any:
    return (loss + _LOSS_FLOOR) / (baseline_loss + _LOSS_FLOOR)


def measure_classification(case: Any, seed: int) -> dict[str, float]:
    split = case.split(seed)
    model, seconds = time_call(fit_estimator, split.train)
    concepts, recurrence = get_learned_concepts(model), np.nan
    if concepts and seed == 0 and case.group != "measured":
        refits = (fit_estimator(split.train.sample(frac=0.9, random_state=sample_seed)) for sample_seed in range(3))
        recurrence = np.mean([len(concepts & get_learned_concepts(refit)) / len(concepts) for refit in refits])
    n_rules = model.hierarchy_.n_rules
    return {
        "loss": compute_loss(model, split.test),
        "recurrence": recurrence,
        "rules": n_rules,
        "seconds": seconds,
    }


def measure_regression(case: Any, seed: int) -> dict[str, float]:
    split = case.split(seed)
    model, seconds = time_call(fit_estimator, split.train)
    y, (low, high) = split.test.iloc[:, -1], model.predict_interval(split.test.iloc[:, :-1])
    binary_target = split.train.iloc[:, -1] > split.train.iloc[:, -1].median()
    metrics = {
        "loss": compute_loss(model, split.test),
        "recall": np.mean([concept in get_learned_concepts(model) for concept in split.concepts])
        if split.concepts
        else np.nan,
        "coverage": ((low <= y) & (y <= high)).mean(),
        "seconds": seconds,
        "seconds on two classes": time_call(
            HINTClassifier(n_jobs=N_THREADS).fit, split.train.iloc[:, :-1], binary_target
        )[1],
    }
    train, test = to_tables(split)
    trees = (TreeLearner(preprocessors=steps)(train) for steps in ([ConstructFeatures(8)], None))
    return metrics | {
        "tree with 8 features": compute_loss_ratio(*(everyday.loss(test.Y, tree(test)) for tree in trees))
    }


def report_everyday(suite: Path, is_regression: bool) -> None:
    peers = pd.read_csv(suite / "everyday-peers.csv", index_col="case")
    measure_functions = (measure_classification, measure_regression)
    rows = []
    for case in everyday.cases():
        if (case.group in _REGRESSION_GROUPS) == is_regression:
            means = pd.DataFrame(measure_functions[is_regression](case, seed) for seed in everyday.seeds(case)).mean()
            hint_loss = means.pop("loss")
            ratios = {
                f"over {peer}": compute_loss_ratio(hint_loss, peers[peer][case.name])
                for peer in ("ebm", "catboost", "best")
            }
            rows.append({"case": case.name, "group": case.group, **ratios, **means})
    results = pd.DataFrame(rows)
    print_table(results.columns, results.astype(object).fillna("").itertuples(index=False))
    special_aggregators = {"recurrence": "mean", "recall": "mean", "coverage": "mean", "rules": "median"}
    aggregators = {name: special_aggregators.get(name, compute_geometric_mean) for name in results.columns[2:]}
    by_group = pd.concat([results, results.assign(group="all")]).groupby("group", sort=False).agg(aggregators)
    print(by_group.round(3).to_string(), end="\n\n")


def report_times() -> None:
    """Print the fit times of HINT and of CatBoost with its defaults on the first split of each real table."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    rows = []
    for case in (case for case in everyday.cases() if case.group != "scores"):
        y = (train := case.split(0).train).iloc[:, -1]
        peer_class, y = (CatBoostClassifier, y.cat.codes) if y.dtype == "category" else (CatBoostRegressor, y)
        peer = peer_class(thread_count=N_THREADS, verbose=0, allow_writing_files=False)
        hint_seconds = time_call(fit_estimator, train)[1]
        peer_seconds = time_call(peer.fit, encode_one_hot(train), y)[1]
        rows.append((case.name, hint_seconds, peer_seconds, hint_seconds / peer_seconds))
    print_table(["case", "seconds", "CatBoost's", "ratio"], rows)
    print(f"Time over CatBoost's: {compute_geometric_mean(row[-1] for row in rows):.2f}\n")


def report_planted() -> None:
    """Print the rates of spurious concepts and of recovered planted concepts."""
    has_spurious_concept, is_recovered = [], []
    for split in (case.split(seed) for case in planted.cases() for seed in range(3)):
        concepts, true_leaves = get_learned_concepts(fit_estimator(split.train)), frozenset().union(*split.concepts)
        has_spurious_concept.append(any(not concept <= true_leaves for concept in concepts))
        is_recovered += [true_leaves in concepts] * bool(true_leaves)
    print(
        f"Of {len(has_spurious_concept)} fits, {np.mean(has_spurious_concept):.1%} invent a concept; "
        f"{np.mean(is_recovered):.1%} find theirs.\n"
    )


def to_standalone_table(frame: pd.DataFrame) -> Table:
    """Convert `frame` to a table with its own domain, as if read from a separate file.

    Text columns become categorical, because the learner ignores metas.
    """
    texts = {name: cells.map(str, na_action="ignore") for name, cells in frame.items() if cells.dtype.kind in "Ob"}
    table = table_from_frame(frame.assign(**texts).reset_index(drop=True), force_nominal=True)
    return table.transform(Domain(table.domain.attributes[:-1], table.domain.attributes[-1]))


def iter_awkward_results() -> Iterator[tuple[object, ...]]:
    """Yield each task's worst ratio of loss to limit over three seeds, through scikit-learn and through Orange."""
    for name, make_task in awkward.TASKS.items():
        loss_ratios = []
        for task in (make_task(np.random.default_rng(seed)) for seed in range(3)):
            train, test = map(to_standalone_table, (task.train, task.test))
            if task.weights is not None:
                with train.unlocked_reference():
                    train.W = np.asarray(task.weights, float)
            orange_loss = everyday.loss(test.Y.astype(int), HINTLearner(n_jobs=N_THREADS)(train)(test, 1))
            loss_ratios.append(
                np.array([compute_loss(fit_estimator(task.train, task.weights), task.test), orange_loss]) / task.limit
            )
        yield name, *np.max(loss_ratios, 0)


if __name__ == "__main__":
    parser = create_suite_parser(__doc__)
    parts = ["classes", "amounts", "planted", "awkward", "times"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    awkward, everyday, planted = (load_suite(options.suite, name) for name in ("awkward", "everyday", "planted"))
    warnings.filterwarnings("ignore", message="These values")  # categories that occur only in the test rows
    warnings.filterwarnings("ignore", message="Could not infer format")  # Orange tries to parse text as dates
    fit_estimator(next(planted.cases()).split(0).train)  # warm-up: loads the kernels
    for part in options.parts:
        if part == "planted":
            report_planted()
        elif part == "times":
            report_times()
        elif part == "awkward":
            print_table(["task", "loss over its limit: scikit-learn", "Orange"], iter_awkward_results())
        else:
            report_everyday(options.suite, part == "amounts")
