"""Extension of a start model's tables with new inputs from the columns that it does not use."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from ..data.examples import find_uninformative_features, prepare_examples
from ..data.feature import Feature
from ..data.intervals import format_interval_labels
from ..dataset import Column, Dataset
from ..model.hierarchy import Concept, Hierarchy
from ..model.lookup import Lookup
from ..runtime.arrays import MISSING, Codes, Floats, Ints
from ..runtime.monitor import Monitor
from .rule_evaluator import RowEffects, RuleEvaluator
from .training_rows import ImputedRows

_N_INTERVALS = 12  # per numeric column; each boundary is tried as a binary cut
_MAX_LABELS, _MAX_RULES = 12, 10_000  # larger tables are unreadable, or exceed DEXi's limit
_EVIDENCE_MARGIN = 4.0  # nats above log(candidate count); lower admits weaker inputs, but also more noise
# Prior probabilities that a rule's output shifts (down, up) at one value of the new input. The first pair is no effect.
_SHIFT_PROBABILITIES = ((0.005, 0.005), (0.01, 0.2), (0.2, 0.01), (0.01, 0.6), (0.6, 0.01), (0.25, 0.25))
_DISTANCE_DECAY = 0.3  # prior factor for each additional step of a shift


class Extension(NamedTuple):
    """A candidate new input `feature` for the table of `concept`."""

    concept: str
    feature: Feature
    outputs: Ints  # of the extended table
    log_bayes_factor: float  # nats


def find_unused_features(start: Hierarchy, dataset: Dataset, monitor: Monitor) -> list[Feature]:
    """Return discretized features for the informative columns of `dataset` that `start` does not use."""
    column_indices = [index for index, column in enumerate(dataset.columns) if column.name not in start.positions]
    if not column_indices:
        return []
    unused_dataset = replace(
        dataset, columns=tuple(dataset.columns[index] for index in column_indices), x=dataset.x[:, column_indices]
    )
    examples = prepare_examples(unused_dataset, _N_INTERVALS, monitor=monitor)
    uninformative = find_uninformative_features(examples)
    return [f for n, f in enumerate(examples.features) if n not in uninformative and len(f.values) <= _MAX_LABELS]


def find_best_extension(
    model: Hierarchy,
    imputed_rows: ImputedRows,
    unused_features: Sequence[Feature],
    columns: Sequence[Column],
    monitor: Monitor,
) -> Extension | None:
    """Return the extension with the highest log Bayes factor, or None if it is below the evidence threshold.

    The baseline lets the table's rules change without a new input, so that outdated rules are not taken as evidence.
    """
    evaluator, columns_by_name = RuleEvaluator(model, imputed_rows), {column.name: column for column in columns}
    row_effects = evaluator.compute_row_effects(evaluator.compute_odds(evaluator.estimate_noise_rate()))
    tables = list(zip(model.concepts, row_effects, strict=True))
    log_priors = {concept.name: _compute_log_priors(concept.lookup) for concept, _ in tables}
    best, n_candidates = None, 0
    for index, (fine_feature, fine_codes) in enumerate(zip(unused_features, imputed_rows.unused_x.T, strict=True)):
        monitor.report_progress(index / len(unused_features))
        constant_codes = np.where(fine_codes == MISSING, MISSING, 0)
        for concept, effects in tables:
            baseline = _score_extension(log_priors[concept.name], effects, constant_codes, 1)[0]
            for feature, codes in _iter_candidate_features(
                fine_feature, fine_codes, columns_by_name[fine_feature.name]
            ):
                if concept.lookup.n_rules * len(feature.values) <= _MAX_RULES:
                    log_bayes_factor, outputs = _score_extension(
                        log_priors[concept.name], effects, codes, len(feature.values)
                    )
                    n_candidates += 1
                    if best is None or log_bayes_factor - baseline > best.log_bayes_factor:
                        best = Extension(concept.name, feature, outputs, log_bayes_factor - baseline)
    return best if best and best.log_bayes_factor > _EVIDENCE_MARGIN + math.log(n_candidates) else None


def add_ignored_input(model: Hierarchy, name: str, feature: Feature) -> Hierarchy:
    """Append `feature` to the inputs of concept `name`, without changing the function of its table."""

    def append_input(concept: Concept) -> Concept:
        return replace(
            concept,
            inputs=(*concept.inputs, feature.name),
            table=concept.lookup.with_ignored_input(len(feature.values)),
        )

    concepts = tuple(append_input(concept) if concept.name == name else concept for concept in model.concepts)
    return replace(model, features=(*model.features, feature), concepts=concepts)


def _iter_candidate_features(feature: Feature, codes: Codes, column: Column) -> Iterator[tuple[Feature, Codes]]:
    """Yield (feature, codes): a categorical `feature` unchanged, or one binary feature per cut of a numeric one."""
    if feature.cuts is None:
        yield feature, codes
    for index, cut in enumerate(feature.cuts or (), 1):
        proportions = sum(feature.proportions[:index]), sum(feature.proportions[index:])
        binary_feature = Feature(feature.name, format_interval_labels((cut,), column.show), proportions, (cut,))
        yield binary_feature, np.where(codes == MISSING, MISSING, codes >= index)


def _compute_log_priors(table: Lookup) -> Floats:
    """Return the log prior of each output per entry of `_SHIFT_PROBABILITIES`, with shape (shifts, rules, values)."""
    offsets = np.arange(table.n_values) - table.outputs[:, None]
    down, up = np.array(_SHIFT_PROBABILITIES).T[:, :, None, None]
    is_free = ~(table.get_flags("locked") | table.get_flags("corrected"))[:, None]
    shift_probabilities = np.where(offsets < 0, down, up) * _DISTANCE_DECAY ** (np.abs(offsets) - 1.0) * is_free
    probabilities = np.where(offsets == 0, 1 - down - up, shift_probabilities + 1e-300)
    return np.where((offsets == 0) | is_free, np.log(probabilities / probabilities.sum(-1, keepdims=True)), -np.inf)


def _score_extension(log_priors: Floats, effects: RowEffects, codes: Codes, size: int) -> tuple[float, Ints]:
    """Return the log Bayes factor, against the current table, and the MAP outputs for a new input of `size` values."""
    shifted_codes, n_entries = codes[effects.rows].astype(np.intp) - MISSING, log_priors[0].size
    gains = np.bincount(shifted_codes * n_entries + effects.flat_indices, effects.gains, (size + 1) * n_entries)
    scores = gains.reshape(size + 1, 1, *log_priors.shape[1:])[1:] + log_priors  # (codes, shifts, rules, values)
    shift_scores = np.logaddexp.reduce(scores, -1).sum(-1)
    log_bayes_factor = (logsumexp(shift_scores, 1) - math.log(len(log_priors))).sum()
    return float(log_bayes_factor), scores[np.arange(size), shift_scores.argmax(1)].argmax(-1).T.ravel()
