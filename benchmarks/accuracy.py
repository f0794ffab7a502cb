"""Compare the default method's error with the peers' on the suite; with --catboost, also its time and log loss."""

import sys
from typing import Any

import numpy as np
import pandas as pd
from common import (
    N_THREADS,
    compute_error_percent,
    compute_error_ratio,
    compute_geometric_mean,
    create_suite_parser,
    encode_one_hot,
    load_peers,
    load_suite,
    print_table,
    time_call,
    to_tables,
)
from sklearn.metrics import log_loss

from orangecontrib.hint import HINTLearner


def measure_hint(split: Any) -> dict[str, float]:
    train, test = to_tables(split)
    model, seconds = time_call(HINTLearner(n_jobs=N_THREADS), train)
    learned_concepts = {concept.leaves for concept in model.hierarchy.concepts}
    is_recovered = [concept in learned_concepts for concept in split.concepts]
    return {
        "error": compute_error_percent(model, test),
        "recall": float(np.mean(is_recovered)) if split.concepts else np.nan,
        "concepts": len(model.hierarchy.inner_concepts),
        "inputs": len(train.domain.attributes),
        "rules": model.hierarchy.n_rules,
        "seconds": seconds,
        "log loss": log_loss(test.Y, model(test, model.Probs), labels=range(len(test.domain.class_var.values))),
    }


def measure_catboost(split: Any) -> dict[str, float]:
    from catboost import CatBoostClassifier

    train, test = encode_one_hot(split.train), encode_one_hot(split.test)
    classes, test_classes = (frame.iloc[:, -1].cat.codes.to_numpy() for frame in (split.train, split.test))
    peer = CatBoostClassifier(thread_count=N_THREADS, verbose=0, allow_writing_files=False)
    model, seconds = time_call(peer.fit, train, classes)
    probabilities = np.zeros((len(test), len(split.train.iloc[:, -1].cat.categories)))
    probabilities[:, model.classes_.astype(int)] = model.predict_proba(test)
    return {
        "CatBoost seconds": seconds,
        "CatBoost log loss": log_loss(test_classes, probabilities, labels=range(probabilities.shape[1])),
    }


def measure_case(case: Any, seeds: list[int], with_catboost: bool) -> dict[str, Any]:
    """Return the group and name of `case`, and each metric averaged over `seeds`."""
    splits = map(case.split, seeds)
    runs = pd.DataFrame(measure_hint(split) | (measure_catboost(split) if with_catboost else {}) for split in splits)
    print(case.name, *runs.mean().round(2), file=sys.stderr, flush=True)
    return {"group": case.group, "case": case.name, **runs.mean()}


def summarize_group(name: str, cases: pd.DataFrame) -> tuple[object, ...]:
    ratio = compute_error_ratio(cases["error"], cases["best"])
    recall = float(cases["recall"].mean()) if cases["recall"].notna().any() else ""
    no_worse_text = f"{(cases['error'] <= cases['j48']).sum()} of {len(cases)}"
    return name, ratio, recall, float((cases["rules"] / cases["j48_nodes"]).median()), no_worse_text


def main() -> None:
    parser = create_suite_parser(__doc__)
    parser.add_argument("--groups", nargs="+", help="only these groups")
    parser.add_argument("--seeds", nargs="+", type=int, help="by default, the three that the peers were run on")
    parser.add_argument("--catboost", action="store_true", help="also run CatBoost, which takes most of the time")
    options = parser.parse_args()
    suite = load_suite(options.suite)
    cases = [case for case in suite.cases() if not options.groups or case.group in options.groups]
    measure_hint(next(suite.cases()).split(0))  # warm-up: loads the kernels
    results = pd.DataFrame(measure_case(case, options.seeds or suite.SEEDS, options.catboost) for case in cases)
    results = results.join(load_peers(options.suite)[["best", "j48", "j48_nodes"]], on="case")
    columns = ["case", "error", "best", "j48", "recall", "concepts", "inputs", "rules", "j48_nodes", "seconds"]
    columns += ["CatBoost seconds", "log loss", "CatBoost log loss"] if options.catboost else []
    print_table(columns, results[columns].fillna("").itertuples(index=False))
    header = ["group", "ratio to the best peer", "recall", "median rules per C4.5 node", "no worse than C4.5"]
    print_table(header, (summarize_group(*group) for group in results.groupby("group", sort=False)))
    if options.catboost:
        print(f"Time over CatBoost's: {compute_geometric_mean(results['seconds'] / results['CatBoost seconds']):.2f}")
        real_results = results[results["group"] == "real"]
        loss_ratios = real_results["log loss"] / real_results["CatBoost log loss"]
        print(f"Median log loss over CatBoost's, real group: {loss_ratios.median():.2f}")


if __name__ == "__main__":
    main()
