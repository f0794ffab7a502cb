"""Conversion of a deterministic tree over encoded features to hierarchy nodes over the original columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...assembly.nodes import ConceptSpec
from ...data.examples import Examples
from ...data.feature import Feature
from ...data.intervals import with_merged_intervals
from ...inputs.feature_encoding import FeatureEncoding, get_feature_directions
from ...model.lookup import Lookup
from ...runtime.arrays import CODE, MISSING, Codes, Floats
from ..fitting import edits
from ..objective.structure import ROOT, SoftConcept, Tree
from .isotonic import make_tree_monotone
from .simplification import find_equivalent_values, simplify_tree


class HierarchySpec(NamedTuple):
    """The arguments of `assemble_hierarchy`. `examples` keep all columns, recoded to the values that `nodes` read."""

    examples: Examples
    nodes: list[ConceptSpec]


def build_tree_spec(
    tree: Tree,
    encodings: Sequence[FeatureEncoding],
    examples: Examples,
    gains: Mapping[frozenset[int], float] | None = None,
) -> HierarchySpec:
    """Simplify `tree`, enforce the monotonic constraints, and convert it to nodes.

    Its inner tables must be deterministic. `gains` is keyed by the set of columns below each concept.
    """
    tree = tree.copy()
    examples = _decode_features(tree, encodings, examples)
    directions = get_feature_directions(encodings)
    # A split-off concept may be unordered, and simplification pools root cells, so enforce monotonicity again.
    tree = make_tree_monotone(
        simplify_tree(make_tree_monotone(tree, directions), allow_split=not directions), directions
    )
    return HierarchySpec(examples, _build_nodes(tree, encodings, len(examples.features), gains or {}))


def _build_nodes(
    tree: Tree, encodings: Sequence[FeatureEncoding], first_index: int, gains: Mapping[frozenset[int], float]
) -> list[ConceptSpec]:
    order = tree.get_topological_order()
    node_indices, nodes = {key: index for index, key in enumerate(order, first_index)}, []
    for key in order:
        concept = tree.concepts[key]
        table = concept.table.reshape(-1, concept.size).astype(float)
        if key == ROOT:
            lookup = Lookup.from_distributions(concept.mass.shape, table / table.sum(1, keepdims=True))
        else:
            lookup = Lookup(concept.mass.shape, concept.size, table.argmax(1))
        inputs = tuple(node_indices[child] if child < 0 else encodings[child].column for child in concept.inputs)
        gain = (
            None
            if key == ROOT
            else gains.get(frozenset(encodings[feature].column for feature in tree.get_features(key)))
        )
        nodes.append(ConceptSpec(inputs, lookup, concept.name, gain))
    return nodes


def _decode_features(tree: Tree, encodings: Sequence[FeatureEncoding], examples: Examples) -> Examples:
    """Return `examples` with the final features of `tree`, whose tables are updated in place to read them."""
    features, x = list(examples.features), examples.x
    for feature in sorted({child for _, child in tree.iter_edges() if child >= 0}):
        column = encodings[feature].column
        features[column], codes = _decode_feature(tree, feature, encodings[feature], examples)
        if features[column] != examples.features[column]:
            x = x.copy() if x is examples.x else x
            x[:, column] = codes[x[:, column]]
    return replace(examples, features=tuple(features), x=x)


def _decode_feature(tree: Tree, feature: int, encoding: FeatureEncoding, examples: Examples) -> tuple[Feature, Codes]:
    """Return the final feature and its code for each fine code, and update `tree` in place to read it."""
    column, original_feature = examples.columns[encoding.column], examples.features[encoding.column]
    parents = [key for key, child in tree.iter_edges() if child == feature]
    known_codes, has_missing_value = encoding.codes[:-1], encoding.n_known < encoding.size
    if original_feature.cuts is None:
        codes, merged_feature = np.arange(len(known_codes)), original_feature
    else:
        representatives = np.array(
            [find_equivalent_values(tree.concepts[key], feature, key == ROOT) for key in parents]
        )[:, known_codes]
        is_cut = (representatives[:, 1:] != representatives[:, :-1]).any(0)
        codes = np.append(0, is_cut.cumsum())
        merged_feature = with_merged_intervals(original_feature, codes, column.show)
    output_feature = (
        with_missing_value(merged_feature, examples, encoding.column) if has_missing_value else merged_feature
    )
    # Entry (i, j) is 1 if value j of the output feature belongs to code i of the encoding.
    recoding_matrix = np.zeros((encoding.size, len(output_feature.values)))
    recoding_matrix[known_codes, codes] = 1
    if has_missing_value:
        recoding_matrix[-1, -1] = 1
    for key in parents:
        if original_feature.cuts is None and encoding.n_known < len(known_codes):
            _insert_grouping_concept(tree, key, feature, recoding_matrix, np.array(output_feature.proportions))
        else:
            edits.recode_input(tree, key, feature, recoding_matrix)
    missing_code = len(output_feature.values) - 1 if has_missing_value else MISSING
    return output_feature, np.append(codes, missing_code).astype(CODE)


def _insert_grouping_concept(tree: Tree, key: int, feature: int, recoding_matrix: Floats, proportions: Floats) -> None:
    """Insert a concept that maps the labels of `feature` to their groups, between it and concept `key`."""
    concept = tree.concepts[key]
    grouping_key = tree.add_concept(SoftConcept((feature,), recoding_matrix.T, proportions))
    tree.concepts[key] = concept._replace(
        inputs=tuple(grouping_key if child == feature else child for child in concept.inputs)
    )


def with_missing_value(feature: Feature, examples: Examples, column: int) -> Feature:
    """Return `feature` with an extra value that represents a missing entry."""
    label, missing_fraction = "missing", float(np.average(examples.x[:, column] == MISSING, weights=examples.weights))
    while label in feature.values:
        label = f"({label})"
    proportions = (*(proportion * (1 - missing_fraction) for proportion in feature.proportions), missing_fraction)
    return replace(feature, values=(*feature.values, label), proportions=proportions, missing_is_value=True)
