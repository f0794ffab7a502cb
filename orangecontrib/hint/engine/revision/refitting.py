"""Refitting of a model's rules with its structure fixed."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..model.hierarchy import Hierarchy
from ..options import Options
from ..runtime.arrays import Floats
from ..runtime.linear_algebra import limit_blas_threads
from ..runtime.monitor import Monitor
from .monotone_projection import with_monotone_probabilities
from .open_rules import estimate_open_rule_priors
from .search import RuleSearch
from .training_rows import ImputedRows
from .trends import compute_required_trends, infer_node_directions


@limit_blas_threads()
def refit_rules(
    start: Hierarchy,
    imputed_rows: ImputedRows,
    initial_tables: Mapping[str, Floats],
    options: Options,
    monitor: Monitor,
) -> Hierarchy:
    """Return `start` with its open rules filled and its contradicted rules corrected.

    See `estimate_open_rule_priors` for `initial_tables`.
    """
    search = RuleSearch(
        start,
        imputed_rows,
        estimate_open_rule_priors(start, imputed_rows, initial_tables, options, monitor.create_submonitor(0, 0.4)),
    )
    search.run(monitor.create_submonitor(0.4, 1))
    concepts, directions = [], infer_node_directions(start, start.monotone)
    for concept, outputs in zip(start.concepts, search.evaluator.outputs, strict=True):
        table = concept.lookup
        rules = np.flatnonzero(((outputs != table.outputs) | table.is_open) & ~table.get_flags("locked"))
        # In a deterministic table, such as an expert's, the changed rules are deterministic too.
        is_certain = table.distributions is None or (table.distributions[~table.is_open] == 1).any()
        table = table.with_rules(rules, outputs[rules], 0.0 if is_certain else search.noise_rate)
        table = with_monotone_probabilities(table, compute_required_trends(concept, directions))
        concepts.append(replace(concept, table=table, gain=None if len(rules) else concept.gain))
    return replace(start, concepts=tuple(concepts))
