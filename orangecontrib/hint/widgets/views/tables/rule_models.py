"""Qt item models that present a concept's table as a matrix, as compact rules, or as a full rule list."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from AnyQt.QtCore import QAbstractTableModel, QModelIndex, Qt
from AnyQt.QtGui import QColor, QFont

from ....analysis.rule_conflicts import RuleConflict
from ....engine.interpretation.decisions import format_rule_probability
from ....engine.interpretation.implicants import Implicant
from ....engine.interpretation.rule_formatting import format_rule, format_rule_output, format_values
from ....engine.interpretation.scales import Node, get_input_value_order
from ....engine.model.hierarchy import Concept, Hierarchy
from ....engine.runtime.arrays import Codes, Flags, Floats, Ints
from ..style import DARK_TEXT, blend_colours, format_row_count, format_tooltip

Role = Qt.ItemDataRole
INFERRED_LABEL, VIOLATION_MARK, CORRECTED_MARK, LOCKED_MARK, FIRED_MARK = "inferred", "⚠", "✎", "▣", "▶"
_OPEN_COLOUR = QColor("#e4e4e4")
_MAX_MATRIX_COLUMNS = 12  # limit for placing two inputs across the columns
_HEADER_WIDTH, _MAX_HEADER_LINES = 17, 3  # the width is in characters
_ROOT_INDEX = QModelIndex()


@dataclass(frozen=True)
class TableViewModel:
    """A concept with the colours, support and annotations of its rules."""

    hierarchy: Hierarchy
    concept: Concept
    colours: Sequence[QColor]
    support: Floats | None
    violations: Mapping[int, int]  # maps a rule that violates monotonicity to a rule that it contradicts
    corrected_rules: Collection[int]
    fired_rule: int | None
    conflicts: Mapping[int, RuleConflict] = field(default_factory=dict)

    @cached_property
    def locked_rules(self) -> set[int]:
        return set(np.flatnonzero(self.concept.lookup.get_flags("locked")).tolist())

    @cached_property
    def is_open(self) -> Flags:
        return self.concept.lookup.is_open

    @cached_property
    def inputs(self) -> list[Node]:
        return [self.hierarchy[name] for name in self.concept.inputs]

    @cached_property
    def combinations(self) -> Codes:
        return self.concept.lookup.get_combinations()

    @cached_property
    def inferred_mask(self) -> Flags:
        """The mask of learned rules with zero support in both the training data and `support`."""
        table = self.concept.table
        if table.support is None or self.support is None:
            return np.zeros(table.n_rules, bool)
        # Corrected rules and the rules of a DEXi model are user-defined, unless a revision changed them.
        is_learned = np.full(table.n_rules, self.concept.source is None)
        is_learned[[c.rule for c in self.hierarchy.changes if c.concept == self.concept.name]] = True
        return (table.support == 0) & (self.support == 0) & is_learned & ~self.concept.lookup.get_flags("corrected")

    def is_inferred(self, rules: Ints) -> bool:
        return bool(self.inferred_mask[rules].all())

    def format_support(self, rules: Ints) -> str:
        if self.support is None:
            return ""
        return INFERRED_LABEL if self.is_inferred(rules) else format_row_count(self.support[rules].sum())

    def format_output(self, rules: Ints) -> str:
        """Return the output label that `rules` share, with their marks and any class probability."""
        rules_by_mark = (
            (FIRED_MARK, {self.fired_rule} - {None}),
            (VIOLATION_MARK, self.violations),
            (CORRECTED_MARK, self.corrected_rules),
            (LOCKED_MARK, self.locked_rules),
        )
        marks = [
            mark
            for mark, marked_rules in rules_by_mark
            if marked_rules and any(rule in marked_rules for rule in rules.tolist())
        ]
        text = " ".join([*marks, format_rule_output(self.concept, rules[0])])
        probability_text = (
            "" if self.is_open[rules[0]] else format_rule_probability(self.hierarchy, self.concept, rules)
        )
        return f"{text} ({probability_text})" if probability_text else text

    def describe_rule(self, rule: int) -> str:
        return format_rule(self.hierarchy, self.concept, rule)

    def format_rule_tooltip(self, rules: Ints) -> str:
        table, rule = self.concept.lookup, int(rules[0])
        lines = [self.describe_rule(rule) if len(rules) == 1 else f"{len(rules)} combinations"]
        lines.append("Inferred: no row has these values." if self.is_inferred(rules) else self.format_support(rules))
        if len(rules) == 1 and table.distributions is not None and table.target_values is None:
            probabilities = sorted(zip(table.distributions[rule], self.concept.values, strict=True), reverse=True)
            lines.append(
                ", ".join(
                    f"{label} {probability:.0%}" for probability, label in probabilities[:5] if probability >= 0.005
                )
            )
        conflicts = [conflict for conflict_rule, conflict in self.conflicts.items() if conflict_rule in rules]
        for value, n_fixed, n_broken in conflicts[:3]:
            effect = (
                f"{format_row_count(n_fixed)} would get the right class, and {format_row_count(n_broken)} would lose it"
            )
            lines.append(f"The data disagrees: with {self.concept.values[value]}, {effect}.")
        opposing_rules = [other for violating_rule, other in self.violations.items() if violating_rule in rules]
        lines += [
            f"{VIOLATION_MARK} Either this rule or that one breaks the trend: {self.describe_rule(other)}"
            for other in opposing_rules[:3]
        ]
        return format_tooltip(*lines)


class RuleModel(QAbstractTableModel):
    """Base model in which each cell represents one or more rules. `output_columns` show the concept's value."""

    def __init__(self, view_model: TableViewModel, headers: Sequence[str], n_rows: int, output_columns: range) -> None:
        super().__init__()
        self.view_model, self.headers, self.n_rows, self.output_columns = view_model, headers, n_rows, output_columns
        # On screen, the common part of the output headers is shown once, as `group_header` above `short_headers`.
        self.group_header, self.short_headers = "", headers

    def get_rules(self, row: int, column: int) -> Ints:
        """Return the indices of the rules that the cell represents."""
        raise NotImplementedError

    def get_text(self, row: int, column: int) -> str:
        raise NotImplementedError

    def find_cells(self, rules: Ints) -> list[tuple[int, int]]:
        """Return the (row, column) of each output cell whose rules are all in `rules`."""
        raise NotImplementedError

    def get_colour(self, row: int, column: int) -> QColor:
        rules = self.get_rules(row, column)
        if self.view_model.is_open[rules[0]]:
            return _OPEN_COLOUR
        colour = self.view_model.colours[self.view_model.concept.lookup.outputs[rules[0]]]
        return blend_colours(colour, QColor("white"), 0.55) if self.view_model.is_inferred(rules) else colour

    def rowCount(self, parent: QModelIndex = _ROOT_INDEX) -> int:
        return 0 if parent.isValid() else self.n_rows

    def columnCount(self, parent: QModelIndex = _ROOT_INDEX) -> int:
        return 0 if parent.isValid() else len(self.headers)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or role not in (Role.DisplayRole, Role.ToolTipRole):
            return None
        if role == Role.ToolTipRole:
            return format_tooltip(*self.headers[section].splitlines())
        lines = self.short_headers[section].splitlines()
        wrapped = (textwrap.fill(line, _HEADER_WIDTH, max_lines=_MAX_HEADER_LINES, placeholder="…") for line in lines)
        return "\n".join(wrapped)

    def data(self, index: QModelIndex, role: int = Role.DisplayRole) -> Any:
        row, column = index.row(), index.column()
        is_output = column in self.output_columns
        if role == Role.DisplayRole:
            return self.get_text(row, column)
        if role == Role.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignCenter
        if role == Role.ToolTipRole:
            return (
                self.view_model.format_rule_tooltip(self.get_rules(row, column))
                if is_output
                else format_tooltip(self.get_text(row, column))
            )
        if (
            role == Role.FontRole
            and column >= self.output_columns.start
            and self.view_model.is_inferred(self.get_rules(row, column))
        ):
            font = QFont()
            font.setItalic(True)
            return font
        if is_output and role in (Role.BackgroundRole, Role.ForegroundRole):
            return self.get_colour(row, column) if role == Role.BackgroundRole else DARK_TEXT
        return None


class MatrixModel(RuleModel):
    """A dense table as a matrix. The last input, or the last two of more than three, index the columns."""

    def __init__(self, view_model: TableViewModel) -> None:
        shape = view_model.concept.lookup.shape
        n_column_inputs = 2 if len(shape) > 3 and math.prod(shape[-2:]) <= _MAX_MATRIX_COLUMNS else int(len(shape) > 1)
        n_row_inputs = len(shape) - n_column_inputs
        orders = [get_input_value_order(view_model.concept, slot, node) for slot, node in enumerate(view_model.inputs)]
        rule_indices = np.arange(math.prod(shape)).reshape(shape)[np.ix_(*orders)]
        self.rule_grid = np.reshape(rule_indices, (math.prod(shape[:n_row_inputs]), -1))
        column_labels = [
            [(node.name, node.values[code]) for node, code in zip(view_model.inputs[n_row_inputs:], cell, strict=True)]
            for cell in view_model.combinations[self.rule_grid[0], n_row_inputs:]
        ]
        names = view_model.concept.inputs[:n_row_inputs]
        headers = [*names, *("\n".join(chain(*pairs)) or f"→ {view_model.concept.name}" for pairs in column_labels)]
        super().__init__(view_model, headers, len(self.rule_grid), range(n_row_inputs, len(headers)))
        if n_column_inputs:
            self.group_header = " / ".join(view_model.concept.inputs[n_row_inputs:])
            self.short_headers = [*names, *("\n".join(label for _, label in pairs) for pairs in column_labels)]

    def get_rules(self, row: int, column: int) -> Ints:
        return (
            self.rule_grid[row, [column - self.output_columns.start]]
            if column in self.output_columns
            else self.rule_grid[row]
        )

    def get_text(self, row: int, column: int) -> str:
        if column not in self.output_columns:
            return self.view_model.inputs[column].values[self.view_model.combinations[self.rule_grid[row, 0], column]]
        rules = self.get_rules(row, column)
        return f"{self.view_model.format_output(rules)}\n{self.view_model.format_support(rules)}".rstrip()

    def find_cells(self, rules: Ints) -> list[tuple[int, int]]:
        indices = np.argwhere(np.isin(self.rule_grid, rules)).tolist()
        return [(row, self.output_columns.start + column) for row, column in indices]


class RuleListModel(RuleModel):
    """A list with one row for each of `implicants`, or for each rule of the table if `implicants` is None."""

    def __init__(self, view_model: TableViewModel, implicants: Sequence[Implicant] | None = None) -> None:
        concept, self.implicants = view_model.concept, implicants
        headers = [*concept.inputs, f"→ {concept.name}", *([] if view_model.support is None else ["Rows"])]
        n_rows = concept.table.n_rules if implicants is None else len(implicants)
        super().__init__(view_model, headers, n_rows, range(len(concept.inputs), len(concept.inputs) + 1))

    def get_rules(self, row: int, column: int) -> Ints:
        return np.array([row]) if self.implicants is None else self.implicants[row].cells

    def get_text(self, row: int, column: int) -> str:
        if column >= self.output_columns.start:
            formatter = (
                self.view_model.format_output if column in self.output_columns else self.view_model.format_support
            )
            return formatter(self.get_rules(row, column))
        node = self.view_model.inputs[column]
        if self.implicants is None:
            return node.values[self.view_model.combinations[row, column]]
        return format_values(node, self.implicants[row].conditions[column])

    def find_cells(self, rules: Ints) -> list[tuple[int, int]]:
        rows = rules.tolist()
        if self.implicants is not None:
            rows = [row for row, implicant in enumerate(self.implicants) if np.isin(implicant.cells, rules).all()]
        return [(row, self.output_columns.start) for row in rows]
