"""A hierarchy's concepts as Orange variables with a `compute_value`.

Pickles reference these classes by module path, so they must not move.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table, Variable
from Orange.data.util import SharedComputeValue, get_unique_names

from .conversion.new_rows import convert_to_domain, require_variables
from .conversion.numbers import get_feature_variable
from .conversion.tables import to_columns, to_dense
from .engine.interpretation.sums.formatting import get_score_names
from .engine.model.fingerprints import compute_fingerprints
from .engine.model.hierarchy import Concept, Hierarchy
from .engine.runtime.arrays import MISSING, Codes, Floats

if TYPE_CHECKING:
    from .engine.model.evaluation import Evaluation


class HierarchyTransform:
    """A hierarchy bound to the Orange variables of its features, as returned by `HINTModel.transform`.

    Parameters
    ----------
    hierarchy : Hierarchy
        The hierarchy to evaluate. It need not have a root.
    variables : iterable of Orange.data.Variable
        A variable for each feature of `hierarchy`, matched by name. Others are ignored.
    """

    def __init__(self, hierarchy: Hierarchy, variables: Iterable[Variable]) -> None:
        by_name = {variable.name: variable for variable in variables}
        self.hierarchy = hierarchy
        self.variables = tuple(get_feature_variable(by_name[feature.name], feature) for feature in hierarchy.features)

    def compute_codes(self, data: Table) -> Codes:
        """Return the codes of the hierarchy's features in `data`, of shape (n_rows, n_features)."""
        return self.encode_table(data)[0]

    def extract_inputs(self, data: Table) -> Table:
        """Convert `data` to a table whose attributes are the hierarchy's features."""
        return convert_to_domain(data, self._domain, self.hierarchy.positions)

    def encode_table(self, data: Table) -> tuple[Codes, Floats]:
        """Return the arguments of `evaluate_hierarchy`: the feature codes and the continuous features' values."""
        from .engine.model.evaluation import encode_rows  # widget discovery must not load Numba

        return encode_rows(self.hierarchy, to_columns(self.variables), to_dense(self.extract_inputs(data).X))

    def __call__(self, data: Table) -> Evaluation:
        """Evaluate every node of the hierarchy on each row of `data`."""
        from .engine.model.evaluation import evaluate_hierarchy

        return evaluate_hierarchy(self.hierarchy, *self.encode_table(data))

    def build_variables(self, names: Sequence[str], reserved_names: Iterable[str] = ()) -> list[Variable]:
        """Return variables that compute the concepts in `names`, renamed if they clash with `reserved_names`.

        A concept without values gives a numeric variable for each of its scores.
        """
        used_names, variables = set(reserved_names), []
        for name in names:
            node = self.hierarchy[name]
            scores = get_score_names(self.hierarchy, node) if isinstance(node, Concept) and not node.values else ("",)
            for score, label in enumerate(scores):
                title, compute_value = f"{name} ({label})" if label else name, ConceptValue(self, name, score)
                title = get_unique_names(list(used_names), title) if title in used_names else title
                used_names.add(title)
                variables.append(
                    DiscreteVariable(title, node.values, compute_value=compute_value)
                    if node.values
                    else ContinuousVariable(title, compute_value=compute_value)
                )
        return variables

    def add_to(self, data: Table, replace_inputs: bool = False) -> Table:
        """Append a column for each concept except the root.

        Parameters
        ----------
        data : Orange.data.Table
            A table with the hierarchy's features, which are matched by name.
        replace_inputs : bool, default=False
            Whether to drop the original attributes, except the direct inputs of the root.

        Returns
        -------
        Orange.data.Table
            The new columns have a `compute_value`, so a model that is trained on them accepts raw test data.

        Examples
        --------
        >>> from orangecontrib.hint.samples import load_housing_model, load_sample
        >>> data = load_sample("housing-loans")
        >>> "house" in load_housing_model().transform.add_to(data).domain
        True
        """
        domain = data.domain
        attributes = () if replace_inputs else domain.attributes
        if replace_inputs and self.hierarchy.root:
            # The concepts determine the target only together with the root's direct inputs.
            attributes = tuple(variable for variable in self.variables if variable.name in self.hierarchy.root.inputs)
        reserved_names = [variable.name for variable in (*attributes, *domain.class_vars, *domain.metas)]
        columns = self.build_variables([concept.name for concept in self.hierarchy.inner_concepts], reserved_names)
        return data.transform(Domain([*attributes, *columns], domain.class_vars, domain.metas))

    def get_concept_key(self, name: str) -> tuple[bytes, tuple[Variable, ...]]:
        """Return the concept's fingerprint and input variables. Equal keys imply equal columns."""
        leaves = self.hierarchy[name].leaves
        return self._fingerprints[name], tuple(variable for variable in self.variables if variable.name in leaves)

    @cached_property
    def _domain(self) -> Domain:
        return Domain(self.variables)

    @cached_property
    def _fingerprints(self) -> dict[str, bytes]:
        return compute_fingerprints(self.hierarchy)

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, HierarchyTransform)
            and (self.hierarchy, self.variables) == (other.hierarchy, other.variables)
        )

    def __hash__(self) -> int:
        return hash(tuple(self._fingerprints.values()))

    def __getstate__(self) -> dict[str, Any]:
        return {"hierarchy": self.hierarchy, "variables": self.variables}


class ConceptValue(SharedComputeValue):
    """The `compute_value` of a concept's column. The columns of one hierarchy share a single evaluation."""

    score = 0  # Default for columns pickled without this attribute.

    def __init__(self, transform: HierarchyTransform, name: str, score: int = 0) -> None:
        super().__init__(transform)
        self.name, self.score = name, score

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The input variables that the concept depends on."""
        return self.compute_shared.get_concept_key(self.name)[1]

    def compute(self, data: Table, shared_data: Evaluation) -> Floats:
        require_variables(self.variables, data.domain)
        hierarchy = self.compute_shared.hierarchy
        if not hierarchy[self.name].values:
            totals = shared_data.totals[self.name][:, self.score]
            # A ratio can be infinite, which Orange tables disallow.
            return np.where(np.isfinite(totals), totals, np.nan)
        codes = shared_data.values[:, hierarchy.positions[self.name]]
        return np.where(codes == MISSING, np.nan, codes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ConceptValue) and (
            (self.compute_shared.get_concept_key(self.name), self.score)
            == (other.compute_shared.get_concept_key(other.name), other.score)
        )

    def __hash__(self) -> int:
        return hash(self.compute_shared.get_concept_key(self.name)[0])
