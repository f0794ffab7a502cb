"""Structure edits of a model, with the affected tables refitted from an Orange table."""

import math

import numpy as np
from Orange.data import Table

from ..conversion.new_rows import get_target_values
from ..conversion.tables import get_row_weights, to_columns, to_dense
from ..engine.dataset import Column, Dataset
from ..engine.editing.edits import Edit
from ..engine.editing.steps import build_step_record
from ..engine.errors import InputError
from ..engine.model.hierarchy import Hierarchy
from ..engine.revision.structure import StructureStep, restructure_hierarchy
from ..engine.runtime.monitor import NULL_MONITOR, Monitor
from ..model import HINTModel


def check_step(hierarchy: Hierarchy, step: StructureStep) -> None:
    """Raise `InputError` if `step` cannot be applied to `hierarchy`. It fits nothing, so it is fast."""
    if step.action == "group":
        step = step._replace(values=(0,) * math.prod(len(hierarchy[name].values) for name in step.inputs))
    restructure_hierarchy(hierarchy.with_costs(None), step)


def build_structure_edit(
    model: HINTModel, step: StructureStep, data: Table | None, monitor: Monitor = NULL_MONITOR
) -> Edit:
    """Apply `step`, refitting from `data` if it is given, and return the result as a replayable edit."""
    from ..engine.revision.regrouping import apply_structure_step
    from ..engine.revision.training_rows import encode_examples, impute_rows  # widget discovery must not load Numba

    hierarchy, target, training_rows = model.hierarchy.with_costs(None), model.domain.class_var, None
    if data is not None:
        classes, table = get_target_values(data, target), model.data_to_model_domain(data)
        if not (classes >= 0).any():
            raise InputError(f"The Data has no class '{target.name}' to refit the tables from.")
        y, column = np.where(classes >= 0, classes, np.nan), Column(target.name, tuple(target.values))
        dataset = Dataset(to_columns(table.domain.attributes), to_dense(table.X), column, y, get_row_weights(data))
        training_rows = impute_rows(hierarchy, encode_examples(hierarchy.features, dataset), seed=0)
    return build_step_record(hierarchy, *apply_structure_step(hierarchy, step, training_rows, monitor))
