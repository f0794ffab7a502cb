"""C4.5 as an Orange learner. Pickles reference `C45Model` by module path, so it must not move."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
from Orange.data import Domain, Table
from Orange.tree import DiscreteNode, Node, NumericNode, TreeModel

from .base import MonitoredLearner, NameMatchingModel
from .conversion.tables import get_target_error, to_dataset, to_dense
from .engine.c45.tree import DecisionTree, TreeOptions
from .engine.errors import InputError
from .engine.runtime.arrays import Floats, Ints
from .engine.runtime.monitor import NULL_MONITOR, Monitor

FORMAT_VERSION = 1
_NODES_PER_PROGRESS_REPORT = 500


class C45Model(NameMatchingModel, TreeModel):
    """A fitted C4.5 tree, as returned by `C45Learner`.

    It is an Orange `TreeModel`, so the tree viewers accept it, but it predicts as C4.5 does: a row with a missing
    value is split fractionally over the branches. `model(data)` returns class indices, and `model(data, model.Probs)`
    class probabilities. Like every `TreeModel`, it stores its training rows.
    """

    def __init__(
        self, data: Table, tree: DecisionTree, node_rows: Sequence[Ints], monitor: Monitor = NULL_MONITOR
    ) -> None:
        nodes = _build_orange_nodes(data.domain, tree, node_rows, monitor)
        # `TreeModel.__init__` has no progress callback and takes seconds to traverse a large tree.
        # Instrument a subset of the nodes to report progress when visited.
        reporting_nodes = [nodes[index] for index in np.flatnonzero(tree.n_children)[::_NODES_PER_PROGRESS_REPORT]]
        for node in reporting_nodes:
            node.children = _ReportingChildren(node.children, monitor)
        super().__init__(data, nodes[0])
        for node in reporting_nodes:
            node.children = node.children.copy()  # Restore a plain list, for pickling.
        self._stored: dict[str, Any] = {"version": FORMAT_VERSION, "tree": _serialize_tree(tree)}

    def get_used_feature_names(self) -> set[str]:
        tree = _deserialize_tree(self._stored["tree"])
        return {self.domain.attributes[column].name for column in np.unique(tree.column[tree.n_children > 0])}

    def predict(self, X: Any) -> Floats:
        """Return class probabilities, of shape (n_rows, n_classes), for a matrix `X` in the model's domain."""
        from .engine.c45.prediction import predict_probabilities  # widget discovery must not load Numba

        if X.shape[1] != len(self.domain.attributes):
            raise ValueError(f"X has {X.shape[1]} columns, but {len(self.domain.attributes)} are expected.")
        return predict_probabilities(_deserialize_tree(self._stored["tree"]), to_dense(X))

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["_stored"]["version"] > FORMAT_VERSION:
            raise InputError("This tree was saved by a newer version of the HINT add-on. Update the add-on.")
        self.__dict__.update(state)


def _serialize_tree(tree: DecisionTree) -> dict[str, Any]:
    """Return `tree` as a dict. Its keys are the stored schema: changing them requires a new `FORMAT_VERSION`."""
    return {
        "column": tree.column,
        "threshold": tree.threshold,
        "first_child": tree.first_child,
        "n_children": tree.n_children,
        "counts": tree.counts,
    }


def _deserialize_tree(record: dict[str, Any]) -> DecisionTree:
    return DecisionTree(*(record[key] for key in ("column", "threshold", "first_child", "n_children", "counts")))


class C45Learner(MonitoredLearner):
    """Quinlan's C4.5 as an Orange learner.

    It uses the gain ratio, a branch for each categorical value, fractional rows for missing values, and pessimistic
    pruning. Call the learner on an Orange table with a categorical target to get a `C45Model`.

    Parameters
    ----------
    min_samples_leaf : float, default=2
        A split requires at least two branches with this total row weight each. Must be positive.
    prune : bool, default=True
        Whether to prune subtrees that do not lower the estimated error.
    confidence : float, default=0.25
        Confidence level of the pruning's error estimate, in (0, 0.5]. A lower value prunes more.
    subtree_raising : bool, default=True
        Whether pruning may replace a subtree with its largest branch.
    preprocessors : Preprocess or list of Preprocess, default=None
        Orange preprocessors, fitted on the training data before the tree.

    Examples
    --------
    >>> from Orange.data import Table
    >>> from orangecontrib.hint import C45Learner
    >>> iris = Table("iris")
    >>> model = C45Learner(confidence=0.1)(iris)
    >>> model(iris, model.Probs).shape
    (150, 3)
    """

    __returns__ = C45Model
    name = "C4.5"

    def __init__(
        self,
        *,
        min_samples_leaf: float = 2,
        prune: bool = True,
        confidence: float = 0.25,
        subtree_raising: bool = True,
        preprocessors: Any = None,
    ) -> None:
        super().__init__(preprocessors=preprocessors)
        self.min_samples_leaf = min_samples_leaf
        self.prune = prune
        self.confidence = confidence
        self.subtree_raising = subtree_raising
        self._build_options()  # Validate the parameters now, not during a cross-validation.

    def fit_storage(self, data: Table) -> C45Model:
        from .engine.c45.fit import fit_decision_tree  # widget discovery must not load Numba

        tree, node_rows = fit_decision_tree(
            to_dataset(data, classification_method="C4.5"), self._build_options(), self._monitor
        )
        return C45Model(data, tree, node_rows, self._monitor)

    def incompatibility_reason(self, domain: Domain) -> str | None:
        return get_target_error(domain, classification_method="C4.5")

    @property
    def params(self) -> dict[str, Any]:
        """The constructor arguments, from which Orange's Parameter Fitter builds variants."""
        return vars(self._build_options()) | {"preprocessors": self.preprocessors}

    @property
    def fitted_parameters(self) -> list[Any]:
        return [self.FittedParameter("min_samples_leaf", "Least rows in two branches", int, 1, None)]

    def _build_options(self) -> TreeOptions:
        return TreeOptions(**{field.name: getattr(self, field.name) for field in fields(TreeOptions)})


class _ReportingChildren(list[Node]):
    """A list of child nodes that reports progress, and so allows cancellation, whenever it is iterated."""

    def __init__(self, children: Sequence[Node], monitor: Monitor) -> None:
        super().__init__(children)
        self._monitor = monitor

    def __iter__(self) -> Iterator[Node]:
        self._monitor.report_progress(1)
        return super().__iter__()


def _build_orange_nodes(domain: Domain, tree: DecisionTree, node_rows: Sequence[Ints], monitor: Monitor) -> list[Node]:
    """Convert `tree` to linked Orange nodes, root first. `node_rows` has each node's training row indices."""
    nodes: list[Node] = []
    for column, threshold, _, n_children, counts, rows in zip(*tree, node_rows, strict=True):
        if len(nodes) % _NODES_PER_PROGRESS_REPORT == 0:
            monitor.report_progress(1)
        if not n_children:
            nodes.append(Node(None, None, counts))
        elif np.isnan(threshold):
            nodes.append(DiscreteNode(domain.attributes[column], int(column), counts))
        else:
            nodes.append(NumericNode(domain.attributes[column], int(column), float(threshold), counts))
        nodes[-1].subset = rows
    for index, (node, first_child, n_children) in enumerate(zip(nodes, tree.first_child, tree.n_children, strict=True)):
        if index % _NODES_PER_PROGRESS_REPORT == 0:
            monitor.report_progress(1)
        node.children = nodes[first_child : first_child + n_children]
        for child in node.children:
            if not child.value.any():  # An empty branch predicts its parent's class distribution.
                child.value = node.value / node.value.sum()
    return nodes
