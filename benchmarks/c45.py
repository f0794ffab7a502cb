"""Compare C4.5 with Weka's J48 on error and tree size, and with Orange's Tree on fit time."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from common import compute_error_percent, create_suite_parser, load_peers, load_suite, print_table, time_call, to_tables
from Orange.classification import TreeLearner
from Orange.data import Table

from orangecontrib.hint import C45Learner

LARGE_ROW_THRESHOLD = 5000


def compare_with_j48(suite: Any, peers: Any) -> list[Table]:
    """Print errors and tree sizes, and return the first training table of each large case."""
    rows, large_tables = [], []
    for case in suite.cases():
        errors, sizes = [], []
        for seed in suite.SEEDS:
            train, test = to_tables(case.split(seed))
            model = C45Learner()(train)
            errors.append(compute_error_percent(model, test))
            sizes.append(model.node_count())
            if len(train) > LARGE_ROW_THRESHOLD and seed == suite.SEEDS[0]:
                train.name = case.name
                large_tables.append(train)
        peer = peers.loc[case.name]
        rows.append((case.name, np.mean(errors), peer.j48, round(np.mean(sizes)), round(peer.j48_nodes)))
    print_table(["case", "error, %", "J48", "nodes", "J48"], rows)
    n_close = sum(abs(error - j48) <= 1 and abs(size - nodes) <= 0.1 * nodes for _, error, j48, size, nodes in rows)
    print(f"Within 1 point of J48's error and 10% of its size on {n_close} of {len(rows)} cases.\n")
    return large_tables


def time_against_orange(tables: list[Table]) -> Iterator[tuple[object, ...]]:
    for train in tables:
        # The Tree widget's defaults. Orange cannot binarize a feature with more than MAX_BINARIZATION values.
        binarize = all(len(getattr(v, "values", ())) <= TreeLearner.MAX_BINARIZATION for v in train.domain.attributes)
        orange_tree = TreeLearner(binarize=binarize, min_samples_leaf=2, min_samples_split=5, max_depth=100)
        # Both learners are single-threaded, so CPU time is the fair measure on a loaded machine.
        c45_seconds, orange_seconds = (
            time_call(learner, train, clock=time.process_time)[1] for learner in (C45Learner(), orange_tree)
        )
        yield train.name, len(train), c45_seconds, orange_seconds, orange_seconds / c45_seconds


def main() -> None:
    parser = create_suite_parser(__doc__)
    parser.add_argument("--no-times", action="store_true", help="skip the slow runs of Orange's Tree")
    arguments = parser.parse_args()
    large_tables = compare_with_j48(load_suite(arguments.suite), load_peers(arguments.suite))
    if not arguments.no_times:
        print_table(["case", "rows", "C4.5, s", "Orange's Tree, s", "times faster"], time_against_orange(large_tables))


if __name__ == "__main__":
    main()
