"""Export of hierarchies to .dxi files."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4
from xml.etree.ElementTree import Element, SubElement, indent

import numpy as np
from Orange.data import Table, Variable
from Orange.data.util import get_unique_names

from ..conversion.tables import to_columns
from ..engine.data.feature import Feature
from ..engine.dataset import format_numeric_target_error
from ..engine.errors import InputError
from ..engine.model.hierarchy import Concept, Hierarchy
from ..engine.model.lookup import Lookup
from ..engine.runtime.monitor import NULL_MONITOR, Monitor
from ..model import HINTModel
from ..transform import HierarchyTransform
from .document import add_text, serialize_document
from .elements import ElementBuilder, infer_scale_orders
from .rounding.disagreement import EvaluationRows
from .rounding.tabulation import get_categorical_outputs, tabulate_hierarchy
from .updating import update_document


class DexiExport(NamedTuple):
    """The result of `to_dexi`."""

    contents: bytes  # the .dxi file, with one root per output of the hierarchy
    hierarchy: Hierarchy  # the exported tables
    disagreement_rate: float  # the weighted fraction of rows on which the file and the model disagree


def write_dexi(model: HINTModel | HierarchyTransform, path: str | os.PathLike[str], data: Table | None = None) -> float:
    """Write a model to a DEXi file.

    A model that was read from DEXi is written with the rest of its source file, changing only what was edited. DEXi
    has no sums, so a scorecard is approximated by tables. On failure, an existing file is left unchanged.

    Parameters
    ----------
    model : HINTModel or HierarchyTransform
        A classifier, or a hierarchy without a class, which gets one root per output.
    path : str or path-like
        The .dxi file to create or replace.
    data : Orange.data.Table, default=None
        The rows on which to compare the file with `model`. If None, a hierarchy with sums is compared on 10,000 rows
        sampled from the marginal distributions of its features, and a hierarchy of tables returns 0.

    Returns
    -------
    float
        The weighted fraction of rows on which the file's prediction differs from that of `model`.

    Raises
    ------
    InputError
        If DEXi cannot represent `model`, for example because it has a numeric target or exceeds a size limit.
    OSError
        If `path` cannot be written.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from orangecontrib.hint.dexi import read_dexi, write_dexi
    >>> from orangecontrib.hint.samples import HOUSING_FILE
    >>> with TemporaryDirectory() as directory:
    ...     write_dexi(read_dexi(HOUSING_FILE), f"{directory}/copy.dxi")
    0.0
    """
    export = to_dexi(model, data)
    write_file_atomically(path, export.contents)
    return export.disagreement_rate


def to_dexi(
    model: HINTModel | HierarchyTransform, data: Table | None = None, monitor: Monitor = NULL_MONITOR
) -> DexiExport:
    """Build the export in memory. See `write_dexi` for `model` and `data`."""
    if not isinstance(model, HINTModel | HierarchyTransform):
        raise InputError("Only a hierarchy can be saved for DEXi. Connect a model from HINT Decompose or DEXi Model.")
    if model.hierarchy.gives_amounts:
        raise InputError(format_numeric_target_error(model.hierarchy.outputs[0], "DEXi"))
    columns = model.domain.attributes if isinstance(model, HINTModel) else model.variables
    exact_hierarchy, disagreement_rate = model.hierarchy.below(model.hierarchy.outputs), 0.0
    tables = tabulate_hierarchy(exact_hierarchy, to_columns(columns), monitor.create_submonitor(0, 0.6))
    if data is not None or exact_hierarchy.sums:  # without sums, only rows with missing inputs can disagree
        rows = (
            EvaluationRows.sample_from_marginals(exact_hierarchy, seed=0)
            if data is None
            else EvaluationRows.from_table(model, data)
        )
        outputs = get_categorical_outputs(exact_hierarchy)
        exact_outputs = rows.predict_outputs(exact_hierarchy, outputs, monitor.create_submonitor(0.6, 0.7))
        disagreement_rate = rows.compute_disagreement_rate(
            exact_outputs, rows.predict_outputs(tables, outputs, monitor.create_submonitor(0.7, 0.9))
        )
    exported_hierarchy = _add_dummy_inputs(tables, columns)
    date_names = {column.name for column in columns if column.is_time}
    builder = ElementBuilder(
        exported_hierarchy, infer_scale_orders(exported_hierarchy, _infer_class_order(exact_hierarchy)), date_names
    )
    text = (
        update_document(exported_hierarchy, builder)
        if exported_hierarchy.origin and exported_hierarchy.root
        else _build_document(builder, monitor.create_submonitor(0.9, 1))
    )
    return DexiExport(text.encode(), tables, disagreement_rate)


def _infer_class_order(hierarchy: Hierarchy) -> int:
    """Return 1 if the classes are in ascending order, -1 if descending, and 0 if no such order is known."""
    root = hierarchy.root
    if root and hierarchy.origin:
        return hierarchy.get_scale_direction(root.name)
    if root and hierarchy.monotone:
        return 1
    if root and root.kind == "sum" and root.sum.link == "thresholds":
        signs = set(np.sign(np.diff(root.sum.classes)).tolist())
        return int(signs.pop()) if len(signs) == 1 else 0
    return 0


def _build_document(builder: ElementBuilder, monitor: Monitor) -> str:
    """Return the XML of a new .dxi file for `builder.hierarchy`."""
    hierarchy, elements, names_by_stripped = builder.hierarchy, dict[str, Element](), dict[str, str]()
    for index, node in enumerate(hierarchy.nodes):
        monitor.report_progress(index / len(hierarchy.nodes))
        if (duplicate_name := names_by_stripped.setdefault(node.name.strip(), node.name)) != node.name:
            raise InputError(
                f"DEXi would treat '{duplicate_name}' and '{node.name}' as one attribute, since it ignores leading "
                "and trailing spaces. Rename one of them."
            )
        inputs = () if isinstance(node, Feature) else node.inputs
        elements[node.name] = builder.build_element(node.name, [elements[name] for name in inputs])
    document = Element("DEXi")
    add_text(SubElement(document, "SETTINGS"), "LINKING", "True")  # links the attributes that share a name
    document.extend(elements[name] for name in hierarchy.outputs)
    indent(document)
    return serialize_document(document)


def write_file_atomically(path: str | os.PathLike[str], contents: bytes) -> None:
    """Write `contents` to a temporary file in the directory of `path`, and then rename it to `path`."""
    target_path = Path(path).resolve()
    temporary_path = target_path.with_name(f".{uuid4().hex}.tmp")
    try:
        with temporary_path.open("xb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        if target_path.exists():
            shutil.copymode(target_path, temporary_path)
        temporary_path.replace(target_path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error  # not the temporary path
    finally:
        temporary_path.unlink(missing_ok=True)


def _add_dummy_inputs(hierarchy: Hierarchy, columns: Sequence[Variable]) -> Hierarchy:
    """Give each constant concept an ignored input, since DEXi treats an attribute without inputs as basic."""
    if all(concept.inputs for concept in hierarchy.concepts):
        return hierarchy
    features = hierarchy.features or (_build_dummy_feature(hierarchy, columns),)
    size = len(features[0].values)

    def add_dummy_input(concept: Concept) -> Concept:
        table = Lookup((size,), len(concept.values), np.repeat(concept.lookup.outputs, size))
        return replace(concept, inputs=(features[0].name,), table=table)

    concepts = tuple(concept if concept.inputs else add_dummy_input(concept) for concept in hierarchy.concepts)
    return replace(hierarchy, features=features, concepts=concepts)


def _build_dummy_feature(hierarchy: Hierarchy, columns: Sequence[Variable]) -> Feature:
    """Return a feature for the first usable entry of `columns`, or else a single-valued placeholder."""
    for column in columns:
        if column.name not in hierarchy.positions and (column.is_continuous or column.values):
            values, cuts = (("any",), ()) if column.is_continuous else (tuple(column.values), None)
            return Feature.create_uniform(column.name, values, cuts)
    return Feature.create_uniform(get_unique_names(list(hierarchy.positions), "no input"), ("any",))
