"""Alignment of training data with the features and classes of a start model."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..data.feature import Feature
from ..data.matching import find_label_indices, format_quoted_list, match_labels
from ..dataset import Column, Dataset
from ..errors import InputError
from ..model.hierarchy import Concept, Hierarchy
from ..runtime.arrays import Floats, Ints


def align_dataset(dataset: Dataset, start: Hierarchy) -> Dataset:
    """Recode the features and the target of `dataset` to the values of `start`. Other columns are unchanged."""
    column_indices = {column.name: index for index, column in enumerate(dataset.columns)}
    if absent_names := [feature.name for feature in start.features if feature.name not in column_indices]:
        raise InputError(
            f"The data lacks these features, which the start model reads: {format_quoted_list(absent_names)}. "
            "If one has another name, rename it in Edit Domain. To do without one, add it as an empty column."
        )
    columns, x = list(dataset.columns), dataset.x
    for feature in start.features:
        index = column_indices[feature.name]
        if (column := _build_aligned_column(feature, columns[index])) != columns[index]:
            x = np.array(x, float) if x is dataset.x else x
            codes, labels = _encode_labels(columns[index], x[:, index])
            matched_values = match_labels(column, labels, match_by_value=columns[index].values is None)
            if labels and np.isnan(matched_values).all():
                raise InputError(
                    f"'{feature.name}' holds {format_quoted_list(labels)} in the data, but "
                    f"{format_quoted_list(feature.known_values)} in the start model. Rename its values in Edit Domain."
                )
            columns[index], x[:, index] = column, np.append(matched_values, np.nan)[codes]
    dataset = replace(dataset, columns=tuple(columns), x=x)
    return _align_target(dataset, start.root) if start.root else dataset


def _align_target(dataset: Dataset, root: Concept) -> Dataset:
    codes, labels = _encode_labels(dataset.target, dataset.y)
    classes = find_label_indices(root.values, labels, match_by_value=dataset.target.values is None)
    if unknown_labels := [label for label, code in zip(labels, classes, strict=True) if np.isnan(code)]:
        raise InputError(
            f"The start model has the classes {format_quoted_list(root.values)}, but '{dataset.target.name}' "
            f"also holds {format_quoted_list(unknown_labels)}. "
            "Choose the right target, or rename its values in Edit Domain."
        )
    target = Column(dataset.target.name, root.values)
    return replace(dataset, target=target, y=np.append(classes, np.nan)[codes])


def _build_aligned_column(feature: Feature, data_column: Column) -> Column:
    """Return the column that `feature` requires: categorical with its values, or numeric."""
    if feature.cuts is None:
        return Column(feature.name, feature.known_values)
    return data_column if data_column.values is None else Column(feature.name)


def _encode_labels(column: Column, cells: Floats) -> tuple[Ints, list[str]]:
    """Return each cell's label index (-1 if missing), and the labels that occur in `cells`."""
    codes, unique_cells = pd.factorize(cells)
    return codes, [column.show(cell) if column.values is None else column.values[int(cell)] for cell in unique_cells]
