"""Stability of a model's concepts under refits on random subsamples."""

from collections import Counter

import numpy as np
from Orange.data import Table

from ..engine.errors import InputError
from ..engine.interpretation.structure_summary import get_interaction_concepts
from ..engine.runtime.monitor import NULL_MONITOR, Monitor
from ..learner import HINTLearner
from ..model import HINTModel

N_REFITS = 10
SUBSAMPLE_FRACTION = 0.9


def get_refit_error(model: object, data: Table | None) -> str | None:
    """Return the reason why `count_concept_recurrence` cannot run, or None."""
    if not isinstance(model, HINTModel) or getattr(model, "learner_params", None) is None:
        return "This hierarchy does not record how it was learned."
    if not get_interaction_concepts(model.hierarchy):
        return "There are no concepts to test."
    return "Connect the Data that the model was learned from." if data is None else None


def count_concept_recurrence(
    model: HINTModel, data: Table, n_refits: int = N_REFITS, monitor: Monitor = NULL_MONITOR
) -> dict[frozenset[str], int]:
    """Return, by the `leaves` of each interaction concept, the number of refits with a concept of those leaves."""
    if error_message := get_refit_error(model, data):
        raise InputError(error_message)
    learner, rows = HINTLearner(**vars(model)["learner_params"]), model.data_to_model_domain(data)
    rng, counts = np.random.default_rng(0), Counter[frozenset[str]]()
    for refit in range(n_refits):
        monitor.report_progress(refit / n_refits)
        sample = rows[rng.permutation(len(rows))[: round(SUBSAMPLE_FRACTION * len(rows))]]
        hierarchy = learner(
            sample, monitor=monitor.create_submonitor(refit / n_refits, (refit + 1) / n_refits)
        ).hierarchy
        # A concept that covers all the used features may recur as the root table.
        concepts = get_interaction_concepts(hierarchy) + [
            concept for concept in hierarchy.tables if concept is hierarchy.root
        ]
        counts.update({concept.leaves for concept in concepts})
    return {concept.leaves: counts[concept.leaves] for concept in get_interaction_concepts(model.hierarchy)}
