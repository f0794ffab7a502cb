"""Feature construction by the default method: concepts of a learned hierarchy and tables over small bound sets."""

from itertools import islice

from ...assembly.nodes import assemble_hierarchy
from ...data.examples import Examples
from ...dataset import Dataset
from ...default_method import prepare_auto_examples
from ...inputs.rows import sample_rows
from ...interpretation.formulas.formatting import NO_YES
from ...model.evaluation import evaluate_hierarchy
from ...model.hierarchy import Hierarchy
from ...options import Options
from ...runtime.monitor import Monitor
from ..candidates import Ranking, RankingRequest
from .bound_sets import merge_numeric_intervals
from .pool import CandidatePool
from .reference import ReferenceModel
from .scorecard_candidates import rank_scorecard_candidates

_LABELLING_ROWS = 5000


def rank_candidates(dataset: Dataset, options: Options, request: RankingRequest, monitor: Monitor) -> Ranking:
    """Fit the reference model and rank the candidate features derived from it."""
    examples = prepare_auto_examples(dataset, options, monitor.create_submonitor(0, 0.04))
    reference = ReferenceModel(examples, options, monitor.create_submonitor(0.04, 0.88))
    column_indices = {feature.name: column for column, feature in enumerate(examples.features)}
    required_bounds = [tuple(sorted(column_indices[name] for name in leaves)) for leaves in request.required_leaves]
    if reference.is_scorecard:
        return rank_scorecard_candidates(
            examples, reference, required_bounds, request, monitor.create_submonitor(0.88, 1)
        )
    searched_columns = [encoding.column for encoding in reference.comparison.codings]
    examples = merge_numeric_intervals(
        examples, reference, [*searched_columns, *(column for bound in required_bounds for column in bound)]
    )

    pool = CandidatePool(examples, reference, request.max_values, monitor.create_submonitor(0.88, 0.96))
    evidence_by_node = dict(islice(pool.iter_ranked_candidates(), request.n_candidates))
    n_ranked = len(evidence_by_node)
    evidence_by_node |= {
        node: evidence
        for node, evidence in map(pool.add_required_candidate, required_bounds)
        if node not in evidence_by_node
    }

    # Assemble all the model's concepts, so that names and value orders do not depend on `request.n_candidates`.
    outputs = list(dict.fromkeys([*evidence_by_node, *range(len(column_indices), pool.top_node + 1)]))
    hierarchy = assemble_hierarchy(examples, pool.nodes, outputs, monitor=monitor.create_submonitor(0.96, 0.96))
    hierarchy = _with_class_labels(hierarchy, hierarchy.outputs[outputs.index(pool.top_node)], examples)
    return Ranking.from_hierarchy(
        hierarchy.below(hierarchy.outputs[: len(evidence_by_node)]), evidence_by_node.values(), n_ranked
    )


def _with_class_labels(hierarchy: Hierarchy, top_name: str, examples: Examples) -> Hierarchy:
    """Label each value of the concept `top_name` with its majority class.

    The labels are left unchanged if they are no/yes, if two values share a majority class, or if a value has no rows.
    """
    subhierarchy, rows = hierarchy.below([top_name]), sample_rows(examples, _LABELLING_ROWS)
    columns = [column for column, feature in enumerate(examples.features) if feature.name in subhierarchy.positions]
    codes = evaluate_hierarchy(subhierarchy, rows.x[columns].T).values[:, subhierarchy.positions[top_name]]
    class_counts = rows.count_classes(codes, len(subhierarchy[top_name].values))[:-1]
    labels = [examples.classes[label] for label in class_counts.argmax(1)]
    if len(set(labels)) < len(labels) or not class_counts.any(1).all() or subhierarchy[top_name].values == NO_YES:
        return hierarchy
    return hierarchy.renamed({}, {top_name: labels})
