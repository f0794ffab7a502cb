"""Reading of models and alternatives from .dxi files."""

from __future__ import annotations

import math
from os import PathLike
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, StringVariable, Table, TimeVariable, Variable
from Orange.data.util import get_unique_names, get_unique_names_duplicates

from ..engine.data.feature import Feature
from ..engine.errors import InputError
from ..model import HINTModel
from .attributes import Attribute, AttributeTree
from .conventions import DATE_MARKER
from .conversion import HierarchyConverter
from .document import find_alternatives, parse_document, serialize_document
from .values import read_number, read_value_set


def read_dexi(path: str | PathLike[str], root: str | None = None) -> HINTModel:
    """Read a model from a DEXi file.

    Parameters
    ----------
    path : str or path-like
        The .dxi file.
    root : str, default=None
        The name of the aggregate attribute to predict, at any depth. None selects the file's largest root.

    Returns
    -------
    HINTModel
        The model. It retains the whole file, so that `write_dexi` changes only what was edited.

    Raises
    ------
    InputError
        If the file cannot be read or is invalid, or `root` is not an aggregate attribute.

    Examples
    --------
    >>> from orangecontrib.hint.samples import HOUSING_FILE
    >>> read_dexi(HOUSING_FILE).domain.class_var.name
    'housing'
    >>> read_dexi(HOUSING_FILE, root="status").domain
    [earnings, employed, children | status]
    """
    return DexiFile(path).model(root)


class DexiFile:
    """The models and the alternatives in a DEXi file.

    Parameters
    ----------
    path : str or path-like
        The .dxi file. It is read once, on construction.

    Attributes
    ----------
    path : pathlib.Path
    roots : list of str
    main_root : str

    Raises
    ------
    InputError
        If the file cannot be read, is not a DEXi file, or has no aggregate attribute.

    Examples
    --------
    >>> from orangecontrib.hint.samples import HOUSING_FILE
    >>> file = DexiFile(HOUSING_FILE)
    >>> file.roots
    ['housing']
    >>> file.model("status").domain
    [earnings, employed, children | status]
    >>> file.alternatives("status").domain
    [earnings, employed, children | status] {Alternative}
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        try:
            contents = self.path.read_bytes()
            document = parse_document(contents)
            self._attributes = AttributeTree(document)
            self._text = serialize_document(document, reference_text=contents.decode("latin-1"))
        except OSError as error:
            raise InputError(f"'{self.path.name}' cannot be opened: {error.strerror}.") from error
        except (ParseError, ValueError, LookupError, RecursionError) as error:
            raise InputError(f"'{self.path.name}' is damaged or is not a DEXi file: {error}.") from error
        roots = [attribute for attribute in self._attributes.root_attributes if attribute.inputs]
        if not roots:
            raise InputError(f"'{self.path.name}' has no model: none of its attributes has inputs.")
        self._roots = dict(zip(get_unique_names_duplicates([root.name for root in roots]), roots, strict=True))

    @property
    def roots(self) -> list[str]:
        """The names of the top-level aggregate attributes, with a suffix on duplicates."""
        return list(self._roots)

    @property
    def main_root(self) -> str:
        """The name of the root with the most descendants; the first one on ties."""
        attributes = self._attributes.all_attributes
        return max(self._roots, key=lambda name: sum(other.affects(self._roots[name]) for other in attributes))

    def model(self, root: str | None = None) -> HINTModel:
        """Return the model of an aggregate attribute.

        Parameters
        ----------
        root : str, default=None
            The name of an aggregate attribute at any depth. None selects `main_root`.

        Returns
        -------
        HINTModel
            A model that predicts `root` from the basic attributes below it.

        Raises
        ------
        InputError
            If `root` is not an aggregate attribute, or its subtree has invalid scales, rules or links.
        """
        converter = self._convert_root(root)
        hierarchy = converter.hierarchy
        target = hierarchy.concepts[-1]
        variables = [
            _build_variable(feature, converter.source_attributes[feature.name]) for feature in hierarchy.features
        ]
        domain = Domain(variables, DiscreteVariable(target.name, target.values))
        model = HINTModel(hierarchy, domain)
        model.name = self.path.stem
        return model

    def alternatives(self, root: str | None = None) -> Table:
        """Return the file's alternatives with their stored results.

        Parameters
        ----------
        root : str, default=None
            The name of an aggregate attribute at any depth. None selects `main_root`.

        Returns
        -------
        Orange.data.Table
            One row per alternative, with the variables of `model(root)` and the name as a meta attribute. A cell
            that is undefined or has several values (a set, an interval or a distribution) is missing.

        Raises
        ------
        InputError
            If `model(root)` fails, or an alternative has a value outside its attribute's scale.
        """
        sources, domain = self._convert_root(root).source_attributes, self.model(root).domain
        alternative_elements = find_alternatives(self._attributes.document)
        names = [
            (element.text if element.tag == "OPTION" else element.findtext("NAME")) or ""
            for element in alternative_elements
        ]
        columns = [
            find_alternatives(self._attributes.elements[sources[variable.name]]) for variable in domain.variables
        ]
        names += [""] * (max(map(len, columns)) - len(names))
        cells = np.full((len(names), len(columns)), np.nan)
        for column_index, (variable, column) in enumerate(zip(domain.variables, columns, strict=True)):
            for row, cell in enumerate(column):
                cells[row, column_index] = _read_alternative_value(cell, names[row], sources[variable.name], variable)
        name_variable = StringVariable(get_unique_names(domain, "Alternative"))
        metas = np.array(names, object).reshape(-1, 1)
        domain = Domain(domain.attributes, domain.class_var, [name_variable])
        table = Table.from_numpy(domain, cells[:, :-1].copy(), cells[:, -1].copy(), metas)
        table.name = f"{self.path.stem} alternatives"
        return table

    def _convert_root(self, root: str | None) -> HierarchyConverter:
        aggregates_by_name = {
            attribute.name: attribute for attribute in reversed(self._attributes.all_attributes) if attribute.inputs
        } | self._roots
        if root is not None and root not in aggregates_by_name:
            raise InputError(f"'{self.path.name}' has no root '{root}'. Its roots are: {', '.join(self.roots)}.")
        return HierarchyConverter(
            self._attributes, aggregates_by_name[self.main_root if root is None else root], self._text
        )


def _read_alternative_value(cell: Element, alternative: str, attribute: Attribute, variable: Variable) -> float:
    """Return the number or code in `cell`, or NaN unless it is a single known value of `variable`."""
    error_message = f"The alternative '{alternative}' has a value outside the scale of '{variable}'."
    try:
        if variable.is_continuous:
            return read_number(cell)
        values = read_value_set(cell, attribute.scale.count())
    except ValueError as error:
        raise InputError(error_message) from error
    if not values <= set(range(attribute.scale.count())):
        raise InputError(error_message)
    return min(values) if len(values) == 1 and min(values) < len(variable.values) else math.nan


def _build_variable(feature: Feature, attribute: Attribute) -> Variable:
    if feature.cuts is not None:
        is_date = attribute.description == DATE_MARKER
        return (
            TimeVariable(feature.name, have_date=True, have_time=True) if is_date else ContinuousVariable(feature.name)
        )
    return DiscreteVariable(feature.name, feature.known_values)
