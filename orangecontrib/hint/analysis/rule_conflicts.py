"""Rules that the rows of a table contradict."""

from typing import NamedTuple

import numpy as np
from Orange.data import DiscreteVariable, Table
from Orange.data.util import get_unique_names

from ..conversion.new_rows import get_target_values
from ..engine.model.hierarchy import Concept, Hierarchy, RuleChange
from ..engine.options import get_revision_error
from ..engine.runtime.arrays import MISSING, Codes, Floats
from ..engine.runtime.monitor import Monitor
from ..engine.runtime.workers import make_row_slices
from ..model import HINTModel

_BLOCK_SIZE = 20_000  # rows between cancellation checks


class RuleConflict(NamedTuple):
    """An output value that classifies more row weight correctly than the rule's current output."""

    value: int
    fixed_weight: float  # the weight of the rows that `value` would make correct
    broken_weight: float  # the weight of the rows that it would make incorrect


def find_rule_conflicts(
    hierarchy: Hierarchy, codes: Codes, classes: Floats, weights: Floats, monitor: Monitor
) -> dict[int, dict[int, RuleConflict]]:
    """Return the conflicts by concept index and rule index, counting only the rows without missing values.

    The result is empty if `hierarchy` cannot be revised, or has open rules or costs.
    """
    from ..engine.revision.rule_evaluator import RuleEvaluator
    from ..engine.revision.training_rows import ImputedRows  # widget discovery must not load Numba

    if get_revision_error(hierarchy) or any(concept.lookup.choices is not None for concept in hierarchy.concepts):
        return {}
    if hierarchy.costs is not None:  # With costs, the rules are not meant to maximize accuracy.
        return {}
    rows = np.flatnonzero((codes != MISSING).all(1) & (classes >= 0))
    totals = [np.zeros((2, concept.lookup.n_rules, len(concept.values))) for concept in hierarchy.concepts]
    for block in make_row_slices(len(rows), _BLOCK_SIZE):
        monitor.report_progress(1)
        block_rows = rows[block]
        imputed_rows = ImputedRows(
            codes[block_rows].T,
            np.arange(len(block_rows)),
            np.ones(len(block_rows)),
            classes[block_rows],
            weights[block_rows],
            np.empty(0),
        )
        statistics = RuleEvaluator(hierarchy, imputed_rows).compute_rule_statistics(1.0)
        for total, votes in zip(totals, statistics, strict=True):
            total += votes.affected_weight + votes.net_weight, votes.affected_weight - votes.net_weight
    conflicts: dict[int, dict[int, RuleConflict]] = {}
    for concept_index, (fixed_weights, broken_weights) in enumerate(total / 2 for total in totals):
        for rule in np.flatnonzero((fixed_weights > broken_weights).any(1)).tolist():
            value = int((fixed_weights[rule] - broken_weights[rule]).argmax())
            conflicts.setdefault(concept_index, {})[rule] = RuleConflict(
                value, fixed_weights[rule, value], broken_weights[rule, value]
            )
    return conflicts


def select_affected_rows(model: HINTModel, change: RuleChange, data: Table) -> Table | None:
    """Return the rows whose correctness `change` alters, with a meta of "for" or "against", or None if none does."""
    model = model.with_costs(None)
    concept = model.hierarchy[change.concept]
    assert isinstance(concept, Concept)
    reverted_hierarchy = model.hierarchy.with_tables(
        {concept.name: concept.lookup.with_rules(np.array([change.rule]), change.baseline)}
    )
    classes, inputs = get_target_values(data, model.domain.class_var), model.data_to_model_domain(data).X
    is_correct, was_correct = (
        variant(inputs) == classes for variant in (model, model.with_hierarchy(reverted_hierarchy))
    )
    if not len(rows := np.flatnonzero(is_correct != was_correct)):
        return None
    evidence_variable = DiscreteVariable(get_unique_names(data.domain, "Speaks"), ("for", "against"))
    return data[rows].add_column(evidence_variable, was_correct[rows].astype(float), to_metas=True)
