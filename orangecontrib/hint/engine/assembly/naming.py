"""Names for discovered concepts and their values."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, count, zip_longest

from ..interpretation.formulas.formatting import NO_YES, format_formula, format_quantifier, get_connective, is_negation
from ..interpretation.formulas.forms import Count, Extremum, Form, Match, get_true_output
from ..interpretation.formulas.indexes import format_index_formula
from ..interpretation.formulas.recognition import find_exact_forms
from ..interpretation.scales import Node
from ..model.hierarchy import Concept, Hierarchy
from ..model.lookup import Lookup
from ..runtime.monitor import NULL_MONITOR, Monitor
from .labels import derive_labels_from_inputs, get_count_labels, get_extremum_labels, has_conflicting_labels
from .ordering import reorder_values

MAX_NAME_LENGTH = 36
_MAX_PAIR_NAME_LENGTH = 54  # Characters. Above MAX_NAME_LENGTH, because names with a single stem often collide.
_MAX_LISTED_STEMS = 4
_FUNCTION_NAMES = {"and": "all", "or": "any", "xor": "xor"}


def name_concepts(
    hierarchy: Hierarchy, fixed_names: Collection[str], reserved_names: Collection[str], monitor: Monitor = NULL_MONITOR
) -> Hierarchy:
    """Name the inner concepts and label their values, keeping `fixed_names` and avoiding `reserved_names`.

    A concept is named by its formula if that is short, and otherwise by the features below it. If the formula implies
    an order of the values (no and yes, counts, the levels of a min), they are permuted into that order.
    """
    namer = _ConceptNamer(hierarchy, fixed_names, reserved_names)
    orders = {concept.name: namer.add_concept(concept) for concept in hierarchy.inner_concepts}
    nodes = namer.nodes
    renamed_hierarchy = hierarchy.renamed(
        {old_name: nodes[old_name].name for old_name in orders},
        {old_name: nodes[old_name].values for old_name in orders},
    )
    return reorder_values(
        renamed_hierarchy, {nodes[old_name].name: order for old_name, order in orders.items()}, monitor
    )


def regenerate_names(before: Hierarchy, after: Hierarchy) -> dict[str, tuple[str, tuple[str, ...]]]:
    """Return the name and value labels of each inner table after the rules of `before` changed to those of `after`.

    Names and labels that `name_concepts` would not have generated are treated as user-defined and kept.
    """
    user_names, old_nodes = _find_user_names(_IdentityKey(before))
    new_nodes = _generate_names(after, user_names)
    return {
        c.name: (new_nodes[c.name].name, new_nodes[c.name].values if old_nodes[c.name].values == c.values else c.values)
        for c in before.inner_concepts
        if c.kind == "table"
    }


@dataclass(eq=False)
class _IdentityKey:
    """A cache key that compares hierarchies by identity."""

    hierarchy: Hierarchy

    def __hash__(self) -> int:
        return id(self.hierarchy)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _IdentityKey) and other.hierarchy is self.hierarchy


@lru_cache(maxsize=1)  # every correction in the viewer passes the same original hierarchy
def _find_user_names(key: _IdentityKey) -> tuple[set[str], dict[str, Node]]:
    """Return the user-defined concept names, and the nodes generated with those names fixed."""
    user_names: set[str] = set()
    while True:  # one name per iteration, because a fixed name changes the generated names of its ancestors
        nodes = _generate_names(key.hierarchy, user_names)
        if (name := next((n for n in nodes if n not in user_names and nodes[n].name != n), None)) is None:
            return user_names, nodes
        user_names.add(name)


def _generate_names(hierarchy: Hierarchy, fixed_names: Collection[str]) -> dict[str, Node]:
    namer = _ConceptNamer(hierarchy, fixed_names, ())
    for concept in hierarchy.inner_concepts:
        namer.add_concept(concept)
    return {concept.name: namer.nodes[concept.name] for concept in hierarchy.inner_concepts}


class _ConceptNamer:
    """A bottom-up generator of concept names. All its dictionaries are keyed by the original node names.

    The *stems* of a node are the names from which its own is composed: the features and user-named concepts below it.
    """

    def __init__(self, hierarchy: Hierarchy, fixed_names: Collection[str], reserved_names: Collection[str]) -> None:
        self.fixed_names, self.positions = fixed_names, hierarchy.positions
        self.forms = find_exact_forms(hierarchy)
        self.nodes: dict[str, Node] = {feature.name: feature for feature in hierarchy.features}
        # Like `nodes`, but one-input concepts are labelled by their input's values instead of no and yes.
        self.expanded_nodes = dict(self.nodes)
        self.stems = {name: [name] for name in self.nodes}
        self.ranked_stems = dict(self.stems)  # sorted by decreasing effect
        self.negated_stems: dict[str, set[str]] = {}
        self.used_names = {
            *reserved_names,
            *fixed_names,
            *self.nodes,
            *hierarchy.dropped,
            *([hierarchy.root.name] if hierarchy.root else []),
        }

    def add_concept(self, concept: Concept) -> list[int]:
        """Name `concept` and its values, and return the old value codes in their new order."""
        if concept.kind == "sum":
            return self._add_sum(concept)
        old_name, input_stems = concept.name, [self.stems[name] for name in concept.inputs]
        form = self.forms.get(old_name)
        if isinstance(form, Extremum) and has_conflicting_labels(form, self.nodes.__getitem__):
            del self.forms[old_name]
        if old_name in self.fixed_names:
            self.stems[old_name] = self.ranked_stems[old_name] = [old_name]
            formula, name = None, old_name
        else:
            self.stems[old_name] = list(dict.fromkeys(chain(*input_stems)))
            self.ranked_stems[old_name] = self._rank_stems(concept)
            self.negated_stems[old_name] = self._find_negated_stems(concept)
            formula = next((name for name in self._iter_formula_names(concept) if len(name) <= MAX_NAME_LENGTH), None)
            name = make_unique_name(formula or self._build_name_from_stems(concept), self.used_names)
        self.used_names.add(name)
        labels = self._get_formula_labels(concept, has_formula_name=formula is not None)
        if labels is None or len(labels) < len(concept.values):
            labels = dict(enumerate(derive_labels_from_inputs(concept, self.expanded_nodes.__getitem__)))
        node = replace(concept, name=name, values=tuple(labels[value] for value in sorted(labels)))
        self.nodes[old_name] = self.expanded_nodes[old_name] = node
        if formula and len(concept.inputs) == 1:
            self.expanded_nodes[old_name] = replace(
                node, values=derive_labels_from_inputs(concept, self.expanded_nodes.__getitem__)
            )
        return list(labels)

    def _add_sum(self, concept: Concept) -> list[int]:
        """Name an index by its formula. Other sums keep their names."""
        name = concept.name
        if concept.sum.is_index and name not in self.fixed_names:
            name = make_unique_name(format_index_formula(concept.sum, concept.inputs), self.used_names)
        self.used_names.add(name)
        self.nodes[concept.name] = replace(concept, name=name)
        return list(range(len(concept.values)))

    def _rank_stems(self, concept: Concept) -> list[str]:
        """Interleave the inputs' stems by effect size, so that a concept and its parent get different names."""
        effect_sizes = dict(zip(concept.inputs, _compute_effect_sizes(concept.lookup), strict=True))
        input_stems = [
            self.ranked_stems[name] for name in sorted(effect_sizes, key=effect_sizes.__getitem__, reverse=True)
        ]
        return list(dict.fromkeys(stem for stems in zip_longest(*input_stems) for stem in stems if stem is not None))

    def _build_name_from_stems(self, concept: Concept) -> str:
        """Build a name such as "doors & persons & boot", in input order to match the value labels.

        Stems may be omitted but are never truncated: a prefix of "rent was not paid" may mean the opposite.
        """
        stems = self.stems[concept.name]
        if len(stems) <= 1:
            return f"{stems[0]} (grouped)" if stems else "constant"
        if len(stems) <= _MAX_LISTED_STEMS and len(name := " & ".join(stems)) <= MAX_NAME_LENGTH:
            return name
        first, second, *other_stems = self.ranked_stems[concept.name]
        pair_name = f"{first}, {second} and {_format_others(len(other_stems))}" if other_stems else " & ".join(stems)
        return (
            pair_name
            if len(pair_name) <= _MAX_PAIR_NAME_LENGTH
            else f"{first} and {_format_others(len(other_stems) + 1)}"
        )

    def _find_negated_stems(self, concept: Concept) -> set[str]:
        """Return the stems that are negated in the conditions of a `Count` form."""
        form, negated_stems = self.forms.get(concept.name), set()
        for condition in form.conditions if isinstance(form, Count) else ():
            name, true_output = condition.node, get_true_output(self.forms.get(condition.node))
            if self.stems[name] == [name] or true_output is None:
                is_negated = is_negation(condition, self.nodes.__getitem__)
            else:
                negated_stems |= self.negated_stems[name]
                is_negated = condition.values != (true_output,)
            # Only xor can have a negated operand with several stems, and negating one of them is equivalent.
            negated_stems ^= set(self.stems[name][:1] if is_negated else ())
        return negated_stems

    def _get_formula_labels(self, concept: Concept, has_formula_name: bool) -> dict[int, str] | None:
        """Return the labels that the formula implies, in value order, or None. No and yes require a formula name."""
        form = self.forms.get(concept.name)
        if (true_output := get_true_output(form)) is not None:
            return (
                dict(zip((1 - true_output, true_output), NO_YES, strict=True))
                if has_formula_name and len(concept.values) == 2
                else None
            )
        if isinstance(form, Count):
            return get_count_labels(form)
        return get_extremum_labels(form, self.nodes.__getitem__) if isinstance(form, Extremum) else None

    def _iter_formula_names(self, concept: Concept) -> Iterator[str]:
        """Yield candidate names, from the most informative to the shortest."""
        form = self.forms.get(concept.name)
        if not isinstance(form, Count | Match | Extremum):
            return
        if not isinstance(form, Count) or form.true_output is not None:
            yield format_formula(form, self.nodes.__getitem__, concept.values).formula
        if function_name := self._get_flattened_function_name(form):
            stems = sorted(self.stems[concept.name], key=self.positions.__getitem__)
            terms = [f"not {stem}" if stem in self.negated_stems[concept.name] else stem for stem in stems]
            yield from (f"{function_name}({arguments})" for arguments in _iter_argument_lists(terms))

    def _get_flattened_function_name(self, form: Count | Match | Extremum) -> str | None:
        """Return the function name of `form` if its nested operands flatten into one call, or else None."""
        if isinstance(form, Match):
            return None
        operands = list(form.levels) if isinstance(form, Extremum) else [c.node for c in form.conditions]
        function_name = self._get_function_name(form)
        nested_operands = [name for name in operands if len(self.stems[name]) > 1]
        if isinstance(form, Count) and function_name != "xor":
            positive_operands = {
                c.node for c in form.conditions if c.values == (get_true_output(self.forms.get(c.node)),)
            }
            if nested_operands and (
                function_name not in ("all", "any") or not positive_operands.issuperset(nested_operands)
            ):
                return None
        has_same_function = all(
            self._get_function_name(self.forms.get(name)) == function_name for name in nested_operands
        )
        return function_name if has_same_function and len(operands) > 1 else None

    @staticmethod
    def _get_function_name(form: Form | None) -> str | None:
        if isinstance(form, Extremum):
            return "max" if form.is_max else "min"
        if not isinstance(form, Count):
            return None
        if connective_name := get_connective(form):
            return _FUNCTION_NAMES[connective_name]
        return "count" if form.true_output is None else (quantifier := format_quantifier(form)) and f"{quantifier} of "


def _format_others(n_others: int) -> str:
    return f"{n_others} other{'s' * (n_others > 1)}"


def _iter_argument_lists(stems: Sequence[str]) -> Iterator[str]:
    """Yield comma-separated lists of `stems`, with progressively more of them replaced by "and N others"."""
    if len(stems) <= 2 * _MAX_LISTED_STEMS:
        yield ", ".join(stems)
    for n_listed in range(min(len(stems) - 1, _MAX_LISTED_STEMS), 0, -1):
        yield f"{', '.join(stems[:n_listed])} and {_format_others(len(stems) - n_listed)}"


def _compute_effect_sizes(table: Lookup) -> list[float]:
    """Return, for each input, the range of the mean output code over its values; 1 if `table` is sparse or unary."""
    if not table.is_dense or len(table.shape) < 2:
        return [1.0] * len(table.shape)
    grid = table.outputs.reshape(table.shape)
    sums = [grid.swapaxes(0, axis).reshape(size, -1).sum(1).tolist() for axis, size in enumerate(table.shape)]
    return [(max(value_sums) - min(value_sums)) * len(value_sums) / table.n_rules for value_sums in sums]


def make_unique_name(name: str, used_names: Collection[str]) -> str:
    """Return `name`, with a suffix such as " (2)" if it is in `used_names`."""
    return next(
        candidate
        for candidate in chain([name], (f"{name} ({number})" for number in count(2)))
        if candidate not in used_names
    )
