"""Ranking of candidate features when the reference model is a scorecard."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from ...assembly.naming import make_unique_name
from ...assembly.nodes import ConceptSpec, assemble_hierarchy
from ...data.examples import Examples
from ...inputs.rows import sample_rows
from ...model.sums import Sum
from ...paper.function import BoundSet
from ...runtime.monitor import Monitor
from ..candidates import Ranking, RankingRequest
from .bound_sets import merge_numeric_intervals, tabulate_bound_set
from .reference import ReferenceModel
from .row_partition import RowPartition

_TABULATED_ROWS = 5000


def rank_scorecard_candidates(
    examples: Examples,
    reference: ReferenceModel,
    required_bounds: Sequence[BoundSet],
    request: RankingRequest,
    monitor: Monitor,
) -> Ranking:
    """Rank the total score, then the concepts and indexes by gain. Other bound sets appear only if required."""
    n_features, comparison = len(examples.features), reference.comparison
    nodes = [*reference.nodes[:-1], _build_total_score_node(reference, request.max_values)]
    leaves: dict[int, set[int]] = {}
    for node_id, node in enumerate(nodes, n_features):
        leaves[node_id] = set().union(*(leaves.get(child, {child}) for child in node.inputs))
    assert comparison.scorecard is not None
    explained_fraction = max(0.0, 1 - comparison.scorecard.held_out_loss() / comparison.chance_loss)
    total_node = n_features + len(nodes) - 1
    evidence = {total_node: f"All the points, added up. On held-out rows it explains about {explained_fraction:.0%}."}
    evidence = evidence if len(nodes[-1].inputs) > 1 else {}
    for node_id, node in sorted(enumerate(nodes[:-1], n_features), key=lambda pair: -(pair[1].gain or 0)):
        if len(leaves[node_id]) > 1 and node.table.n_values <= request.max_values:
            gain_text = f"saves about {node.gain:.1%} of the error on new rows" if node.gain else "is part of a concept"
            evidence[node_id] = f"Its inputs act together: it {gain_text}."
    node_by_bound: dict[BoundSet, int] = {}
    for node_id in evidence:
        node_by_bound.setdefault(tuple(sorted(leaves[node_id])), node_id)
    outputs = dict(list(node_by_bound.items())[: request.n_candidates])
    n_ranked = len(outputs)

    examples = merge_numeric_intervals(
        examples, reference, [column for bound in required_bounds if bound not in node_by_bound for column in bound]
    )
    rows = sample_rows(examples, _TABULATED_ROWS) if required_bounds else comparison.rows
    for bound in required_bounds:
        if bound not in node_by_bound:
            nodes.append(tabulate_bound_set(bound, reference, rows, request.max_values))
            node_by_bound[bound] = n_features + len(nodes) - 1
            codes = np.append(nodes[-1].lookup.outputs, -1)[rows.compute_cell_indices(bound)]
            trivial_partition = RowPartition(rows)
            marginal_fraction = max(
                0.0, 1 - trivial_partition.with_feature(codes).total_entropy / trivial_partition.total_entropy
            )
            evidence[node_by_bound[bound]] = f"Alone it explains {marginal_fraction:.0%} of the target."
        outputs.setdefault(bound, node_by_bound[bound])
    # Assemble all the concepts, so that names do not depend on `request.n_candidates`.
    hierarchy = assemble_hierarchy(
        examples, nodes, dict.fromkeys([*outputs.values(), *node_by_bound.values()]), monitor=monitor
    )
    hierarchy = hierarchy.below(hierarchy.outputs[: len(outputs)])
    return Ranking.from_hierarchy(hierarchy, map(evidence.__getitem__, outputs.values()), n_ranked)


def _build_total_score_node(reference: ReferenceModel, max_values: int) -> ConceptSpec:
    """Return the root sum as an ordinary concept whose value is the total score.

    For a softmax root, the value is the highest-scoring of the `max_values` most frequent classes.
    """
    inputs, root, examples = reference.nodes[-1].inputs, reference.nodes[-1].table, reference.examples
    assert isinstance(root, Sum)
    used_names = {examples.target.name, *(feature.name for feature in examples.features)}
    if root.link != "softmax":
        link: Literal["factors", "identity"] = "factors" if root.link == "factors" else "identity"
        return ConceptSpec(inputs, Sum(link, root.terms, root.intercept), make_unique_name("total score", used_names))
    selected_scores = np.sort(np.argsort(-examples.class_weights[list(root.classes)], kind="stable")[:max_values])
    terms = tuple(replace(term, points=term.points[:, selected_scores]) for term in root.terms)
    softmax_sum = Sum(
        "softmax",
        terms,
        root.intercept[selected_scores],
        len(selected_scores),
        tuple(root.classes[score] for score in selected_scores),
    )
    return ConceptSpec(inputs, softmax_sum, make_unique_name("most points", used_names))
