"""The immutable model representation: a graph of concepts over features."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from ..data.feature import Feature
from ..errors import InputError
from ..runtime.arrays import Floats
from .costs import predict_classes, validate_costs
from .extras import RememberedRows, ResidualDistribution
from .lookup import Lookup
from .sums import Sum, Term


@dataclass(frozen=True)
class DexiOrigin:
    """The DEXi file that a hierarchy was read from. Nodes are identified by their names at import."""

    document: str = field(repr=False)  # the whole file, so that unmodified parts are written back unchanged
    root: int  # index of the root among the file's attributes
    descending: tuple[str, ...] = ()  # nodes whose first value is the best
    unordered: tuple[str, ...] = ()


@dataclass(frozen=True)
class RuleChange:
    """A rule that a revision changed or filled. Values are indices into the concept's `values`.

    Attributes
    ----------
    concept : str
        Name of the concept.
    rule : int
        Index of the rule in the concept's table.
    before : tuple of int
        The rule's value in the start model, or its allowed values if it was open.
    after : int
        The rule's new value.
    baseline : int
        The best-supported value of `before` other than `after`, with which `after` is compared.
    rows_for : float
        Total weight of the rows that are classified correctly with `after` but not with `baseline`.
    rows_against : float
        Total weight of the rows that are classified correctly with `baseline` but not with `after`.
    """

    concept: str
    rule: int
    before: tuple[int, ...]
    after: int
    baseline: int
    rows_for: float
    rows_against: float

    @property
    def was_open(self) -> bool:
        return len(self.before) > 1


@dataclass(frozen=True)
class Concept:
    """A node that is computed from features and other concepts by a lookup table or a sum.

    Attributes
    ----------
    name : str
        Unique within the hierarchy.
    values : tuple of str
        Value labels; empty if the concept is numeric.
    inputs : tuple of str
        Names of the features and concepts that it reads.
    table : Lookup or Sum
        The function of the inputs.
    gain : float or None
        Fraction of the held-out loss that the concept saves, if estimated.
    leaves : frozenset of str
        Names of the features below it. Set by `Hierarchy`.
    source : str or None
        Its name in the hierarchy's `origin`, if it was read from a DEXi file.
    """

    name: str
    values: tuple[str, ...]
    inputs: tuple[str, ...]
    table: Lookup | Sum
    gain: float | None = None
    leaves: frozenset[str] = field(default=frozenset(), compare=False)
    source: str | None = field(default=None, compare=False)

    @property
    def kind(self) -> str:
        """Either "table", in which the inputs interact, or "sum", in which they contribute separately."""
        return self.table.kind

    @property
    def lookup(self) -> Lookup:
        """`table`, narrowed to `Lookup`."""
        assert isinstance(self.table, Lookup)
        return self.table

    @property
    def sum(self) -> Sum:
        """`table`, narrowed to `Sum`."""
        assert isinstance(self.table, Sum)
        return self.table

    def matches_inputs(self, children: Sequence[Feature | Concept]) -> bool:
        """Return True if `table` is consistent with `values` and with the input nodes `children`."""
        if len(self.values) != self.table.n_values:
            return False
        if isinstance(self.table, Lookup):
            return self.table.shape == tuple(len(child.values) for child in children)
        terms = self.table.terms
        return len(terms) == len(children) and all(map(_can_read, terms, children))


def _can_read(term: Term, node: Feature | Concept) -> bool:
    if term.form == "values":
        return len(term.points) == len(node.values)
    if isinstance(node, Feature):
        return term.form != "subtotal" and node.cuts is not None
    return term.form != "coefficient" and not node.values


@dataclass(frozen=True)
class Hierarchy:
    """An immutable directed acyclic graph of concepts over features, with unique node names.

    A model's hierarchy has one output, the root, which predicts the target. Those of redundancy removal and feature
    construction have no root and may have several outputs, including plain features. `hierarchy[name]` returns a node,
    `str(hierarchy)` returns an outline, and a notebook displays a diagram.

    Attributes
    ----------
    features : tuple of Feature
        The columns that it reads.
    concepts : tuple of Concept
        In topological order, children first. Tables precede sums, since no table reads a sum.
    outputs : tuple of str
        Names of the top nodes.
    dropped : tuple of str
        Names of the training columns that it does not read.
    notes : tuple of str
        Remarks for the user, such as that no structure was found.
    remembered_rows : RememberedRows or None
        Rows whose stored predictions override the root's.
    residuals : ResidualDistribution or None
        Held-out residuals of a numeric target, for prediction intervals.
    monotone : mapping of str to int
        Monotonic constraints by feature name: 1 for increasing, -1 for decreasing.
    has_date_target : bool
        Whether the numeric target is a date, in seconds since 1970.
    origin : DexiOrigin or None
        The DEXi file that it was read from.
    changes : tuple of RuleChange
        The rules changed by the revision that produced it.

    Examples
    --------
    >>> from orangecontrib.hint.dexi import read_dexi
    >>> from orangecontrib.hint.samples import HOUSING_FILE
    >>> hierarchy = read_dexi(HOUSING_FILE).hierarchy
    >>> hierarchy["house"].kind
    'table'
    >>> hierarchy["house"].leaves < hierarchy.root.leaves
    True
    """

    features: tuple[Feature, ...]
    concepts: tuple[Concept, ...]
    outputs: tuple[str, ...]
    dropped: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    remembered_rows: RememberedRows | None = None
    residuals: ResidualDistribution | None = None
    monotone: Mapping[str, int] = field(default_factory=dict, hash=False)
    has_date_target: bool = False
    origin: DexiOrigin | None = field(default=None, compare=False)
    changes: tuple[RuleChange, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        nodes: dict[str, Feature | Concept] = {feature.name: feature for feature in self.features}
        concepts = []
        for concept in self.concepts:
            children = [nodes[name] for name in concept.inputs]
            if not concept.matches_inputs(children):
                raise ValueError(
                    f"The table of '{concept.name}' does not match its inputs {concept.inputs} or its values."
                )
            concepts.append(replace(concept, leaves=frozenset().union(*(child.leaves for child in children))))
            nodes[concept.name] = concepts[-1]
        if len(nodes) != len(self.features) + len(concepts):
            raise ValueError("Two nodes of the hierarchy have the same name.")
        if any(first.kind == "sum" and second.kind == "table" for first, second in pairwise(concepts)):
            raise ValueError("The tables of a hierarchy must come before its sums.")
        object.__setattr__(self, "concepts", tuple(concepts))

    @property
    def nodes(self) -> tuple[Feature | Concept, ...]:
        """The features followed by the concepts, in the column order of `Evaluation.values`."""
        return self.features + self.concepts

    @cached_property
    def positions(self) -> Mapping[str, int]:
        """The index in `nodes` of each node, by name."""
        return {node.name: position for position, node in enumerate(self.nodes)}

    def __getitem__(self, name: str) -> Feature | Concept:
        position = self.positions[name]
        concept_index = position - len(self.features)
        return self.features[position] if concept_index < 0 else self.concepts[concept_index]

    @property
    def root(self) -> Concept | None:
        """The concept that predicts the target, or None."""
        has_root = self.concepts and self.concepts[-1].table.is_root
        return self.concepts[-1] if has_root else None

    @property
    def inner_concepts(self) -> tuple[Concept, ...]:
        """All concepts except the root. These can be output as new columns."""
        return self.concepts[:-1] if self.root else self.concepts

    @property
    def tables(self) -> tuple[Concept, ...]:
        return tuple(concept for concept in self.concepts if concept.kind == "table")

    @property
    def sums(self) -> tuple[Concept, ...]:
        return tuple(concept for concept in self.concepts if concept.kind == "sum")

    @cached_property
    def continuous_features(self) -> tuple[Feature, ...]:
        """The numeric features whose raw values are read, and not only their interval codes."""
        terms = (pair for concept in self.sums for pair in zip(concept.inputs, concept.sum.terms, strict=True))
        names = {name for name, term in terms if term.form != "values"}
        names.update(self.remembered_rows.features if self.remembered_rows else ())
        return tuple(feature for feature in self.features if feature.name in names and feature.cuts is not None)

    @property
    def gives_amounts(self) -> bool:
        """Whether the hierarchy has a root that predicts a numeric target."""
        root = self.root
        return root is not None and (root.lookup.target_values is not None if root.kind == "table" else not root.values)

    @property
    def n_rules(self) -> int:
        """The total number of rules: the cells of the tables, and the values, knots and coefficients of the sums."""
        return sum(concept.table.n_rules for concept in self.concepts)

    @property
    def costs(self) -> Floats | None:
        """The cost matrix, indexed by (actual, predicted) class; None if the most probable class is predicted."""
        return self.root.table.costs if self.root else None

    def with_costs(self, costs: Floats | Sequence[Sequence[float]] | None) -> Hierarchy:
        """Return a copy that predicts the class of minimum expected cost, with unchanged probabilities.

        Parameters
        ----------
        costs : array-like of shape (n_classes, n_classes) or None
            `costs[actual][predicted]`, in the order of `root.values`. Each error must cost more than the diagonal
            entry of its row. None removes the costs.

        Returns
        -------
        Hierarchy

        Raises
        ------
        InputError
            If the hierarchy does not predict classes, or `costs` is invalid.

        Examples
        --------
        >>> from orangecontrib.hint.dexi import read_dexi
        >>> from orangecontrib.hint.samples import HOUSING_FILE
        >>> hierarchy = read_dexi(HOUSING_FILE).hierarchy
        >>> costs = 1 - np.eye(len(hierarchy.root.values))
        >>> costs[0, 1] = 20
        >>> float(hierarchy.with_costs(costs).costs[0, 1])
        20.0
        """
        if self.root is None or self.gives_amounts:
            raise InputError("Only a model that predicts classes can have costs or a threshold.")
        table = self.root.table
        matrix = None if costs is None else validate_costs(costs, table.n_values)
        if isinstance(table, Lookup) and table.distributions is not None:
            table = replace(table, costs=matrix, outputs=predict_classes(table.distributions, matrix))
        else:
            table = replace(table, costs=matrix)
        return replace(self, concepts=(*self.inner_concepts, replace(self.root, table=table)))

    def below(self, outputs: Iterable[str]) -> Hierarchy:
        """Return the subgraph that computes the given nodes.

        Parameters
        ----------
        outputs : iterable of str
            Names of the features or concepts that become the outputs.

        Returns
        -------
        Hierarchy
            Those nodes and their descendants. The features that are no longer read are appended to `dropped`.

        Examples
        --------
        >>> from orangecontrib.hint.dexi import read_dexi
        >>> from orangecontrib.hint.samples import HOUSING_FILE
        >>> subgraph = read_dexi(HOUSING_FILE).hierarchy.below(["house", "status"])
        >>> subgraph.outputs, subgraph.root
        (('house', 'status'), None)
        """
        outputs = tuple(outputs)
        remembered_rows = self.remembered_rows if self.root and self.root.name in outputs else None
        required_names = {*outputs, *(remembered_rows.features if remembered_rows else ())}
        for concept in reversed(self.concepts):
            if concept.name in required_names:
                required_names.update(concept.inputs)
        return replace(
            self,
            features=tuple(feature for feature in self.features if feature.name in required_names),
            concepts=tuple(concept for concept in self.concepts if concept.name in required_names),
            outputs=outputs,
            remembered_rows=remembered_rows,
            dropped=self.dropped
            + tuple(feature.name for feature in self.features if feature.name not in required_names),
        )

    def get_scale_direction(self, name: str) -> int:
        """Return 1 if the DEXi scale of node `name` is ascending, -1 if descending, and 0 if unordered or absent."""
        node, origin = self[name], self.origin
        source = node.source if isinstance(node, Concept) else name
        if origin is None or source is None or source in origin.unordered:
            return 0
        return -1 if source in origin.descending else 1

    def with_tables(self, tables: Mapping[str, Lookup | Sum]) -> Hierarchy:
        """Return a copy in which the concepts named in `tables` have those tables."""
        return replace(self, concepts=tuple(replace(c, table=tables.get(c.name, c.table)) for c in self.concepts))

    def with_locked(self, name: str, rules: Iterable[int] | None = None) -> Hierarchy:
        """Return a copy in which a revision cannot change the given rules of a table.

        Parameters
        ----------
        name : str
            Name of a concept of kind "table".
        rules : iterable of int, default=None
            Indices of the rules to lock, as in `RuleChange.rule`. None locks all rules.

        Returns
        -------
        Hierarchy

        Raises
        ------
        InputError
            If there is no table named `name`.

        Examples
        --------
        >>> from orangecontrib.hint.dexi import read_dexi
        >>> from orangecontrib.hint.samples import HOUSING_FILE
        >>> hierarchy = read_dexi(HOUSING_FILE).hierarchy.with_locked("house", [0, 2])
        >>> np.flatnonzero(hierarchy["house"].table.locked).tolist()
        [0, 2]
        """
        concept = self[name] if name in self.positions else None
        if not isinstance(concept, Concept) or concept.kind != "table":
            raise InputError(f"The model has no table named '{name}'.")
        indices = slice(None) if rules is None else np.array(list(rules), int)
        if isinstance(indices, np.ndarray) and (indices >= concept.table.n_rules).any():
            raise InputError(f"'{name}' has {concept.table.n_rules} rules, so it has no rule {indices.max()}.")
        return self.with_tables({name: concept.lookup.with_flag("locked", indices)})

    def without_sums(self) -> Hierarchy:
        """Return a copy with only the features and tables, which can be evaluated on codes alone."""
        return replace(self, concepts=self.tables, outputs=(), remembered_rows=None)

    def renamed(self, names: Mapping[str, str], values: Mapping[str, Sequence[str]] | None = None) -> Hierarchy:
        """Return a copy with new names or value labels for some concepts.

        Parameters
        ----------
        names : mapping of str to str
            New concept names, by current name. Features cannot be renamed.
        values : mapping of str to sequence of str, default=None
            New value labels, one per value, by current concept name.

        Returns
        -------
        Hierarchy

        Examples
        --------
        >>> from orangecontrib.hint.dexi import read_dexi
        >>> from orangecontrib.hint.samples import HOUSING_FILE
        >>> hierarchy = read_dexi(HOUSING_FILE).hierarchy
        >>> hierarchy.renamed({"house": "dwelling"})["dwelling"].inputs == hierarchy["house"].inputs
        True
        """
        labels = values or {}
        concepts = tuple(
            replace(
                concept,
                name=names.get(concept.name, concept.name),
                values=tuple(labels.get(concept.name, concept.values)),
                inputs=tuple(names.get(name, name) for name in concept.inputs),
            )
            for concept in self.concepts
        )
        changes = tuple(replace(change, concept=names.get(change.concept, change.concept)) for change in self.changes)
        outputs = tuple(names.get(name, name) for name in self.outputs)
        return replace(self, concepts=concepts, outputs=outputs, changes=changes)

    # These two lazy imports are the only exceptions to the engine's layering.

    def __str__(self) -> str:
        from ..drawing.outline import to_outline

        return to_outline(self)

    def _repr_svg_(self) -> str:
        """Return the SVG diagram that Jupyter displays."""
        from ..drawing.svg import to_svg

        return to_svg(self)
