"""Learning of the upper part of a hierarchy above fixed concepts."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from ..assembly.nodes import with_support
from ..data.encoding import encode_features
from ..dataset import Column, Dataset, get_validated_weights
from ..errors import InputError
from ..model.evaluation import evaluate_hierarchy
from ..model.hierarchy import Concept, Hierarchy
from ..model.sums import Term
from ..options import Options
from ..runtime.arrays import MISSING, Ints
from ..runtime.monitor import NULL_MONITOR
from .trends import is_monotone


def fit_above_fixed_concepts(
    start: Hierarchy, dataset: Dataset, options: Options, fit_upper: Callable[[Dataset, Options], Hierarchy]
) -> Hierarchy:
    """Learn a model above the concepts of `start` with `fit_upper`, and return the combined hierarchy.

    The top concepts of `start` replace their input columns, so the upper model cannot read those columns directly.
    """
    input_names = {name for concept in start.concepts for name in concept.inputs}
    fixed_hierarchy = start.below(concept.name for concept in start.concepts if concept.name not in input_names)
    if conflicting_names := sorted(
        {c.name for c in fixed_hierarchy.concepts} & {c.name for c in (*dataset.columns, dataset.target)}
    ):
        raise InputError(
            f"'{conflicting_names[0]}' names a concept of the start model and a column. Remove or rename the column."
        )
    monotone = {name: direction for name, direction in (options.monotone or {}).items() if direction}
    directions = {name: direction for name, direction in monotone.items() if name not in fixed_hierarchy.positions}
    directions |= {
        name: _infer_output_direction(fixed_hierarchy.below([name]), monotone) for name in fixed_hierarchy.outputs
    }
    values = evaluate_hierarchy(
        fixed_hierarchy, encode_features(fixed_hierarchy.features, dataset.columns, dataset.x)
    ).values
    codes = values[:, [fixed_hierarchy.positions[name] for name in fixed_hierarchy.outputs]]
    free_indices = [
        index for index, column in enumerate(dataset.columns) if column.name not in fixed_hierarchy.positions
    ]
    columns = (
        *(Column(name, fixed_hierarchy[name].values) for name in fixed_hierarchy.outputs),
        *(dataset.columns[i] for i in free_indices),
    )
    x = np.hstack([np.where(codes == MISSING, np.nan, codes), dataset.x[:, free_indices]])
    upper_hierarchy = fit_upper(
        replace(dataset, columns=columns, x=x), replace(options, start=None, monotone=directions)
    )
    # A generated name may collide with an inner fixed concept, which the search did not see.
    upper_hierarchy = upper_hierarchy.renamed(
        {c.name: f"{c.name}'" for c in upper_hierarchy.inner_concepts if c.name in fixed_hierarchy.positions}
    )
    value_indices = {
        f.name: _map_value_indices(fixed_hierarchy[f.name].values, f.known_values, f.proportions)
        for f in upper_hierarchy.features
        if f.name in fixed_hierarchy.outputs
    }
    *inner_concepts, root = (_reindex_inputs(concept, value_indices) for concept in upper_hierarchy.concepts)
    for name in fixed_hierarchy.outputs:
        root = root if name in value_indices else _add_ignored_input(root, name, len(fixed_hierarchy[name].values))
    features = {f.name: f for f in (*upper_hierarchy.features, *fixed_hierarchy.features)}
    combined = replace(
        upper_hierarchy,
        features=tuple(features[column.name] for column in dataset.columns if column.name in features),
        concepts=(*fixed_hierarchy.concepts, *inner_concepts, root),
        dropped=tuple(column.name for column in dataset.columns if column.name not in features),
        remembered_rows=None,
        monotone={name: direction for name, direction in monotone.items() if name in features},
    )
    return with_support(
        combined,
        encode_features(combined.features, dataset.columns, dataset.x),
        get_validated_weights(dataset),
        NULL_MONITOR,
    )


def _infer_output_direction(subhierarchy: Hierarchy, monotone: Mapping[str, int]) -> int:
    """Return the constraint on the output of `subhierarchy` that enforces `monotone` for its features.

    Return 0 if none of them is constrained. Raise InputError if its rules fit neither direction.
    """
    feature_directions = {name: direction for name, direction in monotone.items() if name in subhierarchy.positions}
    for sign in (1, -1) if feature_directions else (0,):
        if is_monotone(
            replace(subhierarchy, monotone={name: sign * direction for name, direction in feature_directions.items()})
        ):
            return sign
    raise InputError(
        f"The rules of '{subhierarchy.outputs[0]}' violate a monotonic direction. "
        "Change those rules, or remove the direction."
    )


def _map_value_indices(
    values: tuple[str, ...], observed_values: tuple[str, ...], proportions: tuple[float, ...]
) -> Ints:
    """Return the index of each of `values` in `observed_values`. An unobserved value maps to the most frequent one."""
    return np.array(
        [
            observed_values.index(label) if label in observed_values else np.argmax(proportions[: len(observed_values)])
            for label in values
        ]
    )


def _reindex_inputs(concept: Concept, value_indices: Mapping[str, Ints]) -> Concept:
    """Reindex the table of `concept` from the observed values of its fixed inputs to their full scales."""
    if value_indices.keys().isdisjoint(concept.inputs):
        return concept
    if concept.kind == "sum":
        terms = [
            replace(term, points=term.points[indices], support=term.support[indices] / np.bincount(indices)[indices])
            if (indices := value_indices.get(name)) is not None
            else term
            for name, term in zip(concept.inputs, concept.sum.terms, strict=True)
        ]
        return replace(concept, table=replace(concept.sum, terms=tuple(terms)))
    table = concept.lookup
    axes = (value_indices.get(name, np.arange(size)) for name, size in zip(concept.inputs, table.shape, strict=True))
    return replace(concept, table=table.take_rules(np.arange(table.n_rules).reshape(table.shape)[np.ix_(*axes)]))


def _add_ignored_input(root: Concept, name: str, size: int) -> Concept:
    """Append input `name` to `root` with no effect, so that an unused fixed concept remains in the model."""
    if root.kind == "sum":
        term = Term("values", np.zeros((size, root.sum.n_scores)), np.zeros(size))
        return replace(root, inputs=(*root.inputs, name), table=replace(root.sum, terms=(*root.sum.terms, term)))
    return replace(root, inputs=(*root.inputs, name), table=root.lookup.with_ignored_input(size))
