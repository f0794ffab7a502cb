"""Compare the default method with LightGBM on random hierarchies that it was not tuned on. Needs no suite."""

import argparse
from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd
from common import N_THREADS, compute_error_ratio, compute_geometric_mean, print_table, time_call
from lightgbm import LGBMClassifier

from orangecontrib.hint.estimators import HINTClassifier

N_TEST_ROWS, ROWS_PER_INPUT, NOISY_ROWS_PER_INPUT = 5000, 60, 150
NOISE, MISSING_FRACTION = 0.1, 0.04


def compute_weighted_sum(grades: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.tensordot(rng.lognormal(0, 0.4, len(grades)), grades, 1)


def compute_min_or_max(grades: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (grades.min(0) if rng.random() < 0.5 else grades.max(0)) + compute_weighted_sum(grades, rng) / 8


def draw_random_scores(grades: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.random(grades.shape[1:])


#: For each table style, the function that scores its cells and the arities to sample from.
STYLES: dict[str, tuple[Callable[..., np.ndarray], list[int]]] = {
    "weighted sums": (compute_weighted_sum, [2, 2, 3, 3, 3, 4, 5]),
    "worst or best input": (compute_min_or_max, [2, 2, 3, 3]),
    "arbitrary tables": (draw_random_scores, [2]),
}


def sample_random_hierarchy(
    style: str, n_inputs: int, n_rows: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, list]:
    """Return `x` of shape (n_rows, n_inputs), the class codes and the leaf set of each inner concept."""
    score_cells, arities = STYLES[style]
    sizes = rng.choice([2, 3, 3, 3, 4], n_inputs)
    x = rng.integers(sizes, size=(n_rows, n_inputs))
    nodes, concepts = [(x[:, column], size, frozenset([f"x{column}"])) for column, size in enumerate(sizes)], []
    while len(nodes) > 1:
        arity = rng.choice(arities)
        (columns, shape, leaves), nodes = zip(*nodes[:arity], strict=True), nodes[arity:]
        scores = score_cells(
            np.array([axis / (size - 1) for axis, size in zip(np.indices(shape), shape, strict=True)]), rng
        )
        levels = np.unique(scores)
        cuts = np.quantile(scores[columns], np.linspace(0, 1, rng.choice([3, 3, 4]) + 1)[1:-1]).clip(None, levels[-2])
        used_levels, values = np.unique(np.searchsorted(cuts, scores)[columns], return_inverse=True)
        concepts.append(frozenset().union(*leaves))
        nodes.append((values, len(used_levels), concepts[-1]))
    return x, nodes[0][0], concepts[:-1]


def measure_run(style: str, n_inputs: int, is_noisy: bool, seed: int) -> tuple[float, ...]:
    """Return HINT's error (%), LightGBM's error (%), the concept recall and HINT's fit time in seconds.

    With `is_noisy`, the training rows have label noise and missing values, and the first input is numeric.
    """
    rng = np.random.default_rng([seed, n_inputs, len(style)])
    n_rows = n_inputs * (NOISY_ROWS_PER_INPUT if is_noisy else ROWS_PER_INPUT)
    x, y, concepts = sample_random_hierarchy(style, n_inputs, n_rows + N_TEST_ROWS, rng)
    frame = pd.DataFrame({f"x{n}": pd.Categorical(rng.permutation(4)[cells]) for n, cells in enumerate(x.T)})
    if is_noisy:
        frame["x0"] = x[:, 0] + rng.random(len(x))
    train, test, labels = frame[:n_rows], frame[n_rows:], y[:n_rows]
    if is_noisy:
        train = train.mask(rng.random(train.shape) < MISSING_FRACTION)
        labels = np.where(rng.random(n_rows) < NOISE, rng.permutation(labels), labels)
    model, seconds = time_call(HINTClassifier(n_jobs=N_THREADS).fit, train, labels)
    peer = LGBMClassifier(n_jobs=1, verbose=-1).fit(train, labels)
    learned_concepts = {concept.leaves for concept in model.hierarchy_.concepts}
    errors = (100 * np.mean(estimator.predict(test) != y[n_rows:]) for estimator in (model, peer))
    return *errors, np.mean([concept in learned_concepts for concept in concepts]), seconds


def summarize_runs(style: str, is_noisy: bool, seeds: list[int]) -> tuple[object, ...]:
    runs = [measure_run(style, n_inputs, is_noisy, seed) for n_inputs in (8, 12, 18) for seed in seeds]
    errors, peer_errors, recalls, seconds = np.transpose(runs)
    metrics = (
        errors.mean(),
        peer_errors.mean(),
        compute_error_ratio(errors, peer_errors),
        recalls.mean(),
        compute_geometric_mean(seconds),
    )
    return style, "messy" if is_noisy else "clean", *metrics


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[100, 101, 102])
    seeds = parser.parse_args().seeds
    measure_run("weighted sums", 8, True, 0)  # warm-up: loads the kernels
    header = ["tables", "rows", "error, %", "LightGBM's", "ratio", "recall", "seconds"]
    print_table(header, (summarize_runs(style, is_noisy, seeds) for style, is_noisy in product(STYLES, (False, True))))
