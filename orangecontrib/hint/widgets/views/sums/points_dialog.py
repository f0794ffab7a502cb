"""The dialog that edits the points of one value or knot."""

from collections.abc import Callable, Sequence

import numpy as np
from AnyQt.QtCore import Qt
from AnyQt.QtWidgets import QDialog, QDialogButtonBox, QDoubleSpinBox, QFormLayout, QWidget

from ....engine.interpretation.sums.notation import Notation
from ...controls import create_plain_text_label

_MAX_POINTS = 1e12
_MIN_FACTOR = 0.001


class PointsDialog(QDialog):
    """A dialog with a field for each score, in display units. On accept it passes the points to `apply_points`."""

    def __init__(
        self,
        parent: QWidget,
        heading: str,
        scores: Sequence[str],
        points: Sequence[float],
        apply_points: Callable[[list[float]], None],
        notation: Notation,
    ) -> None:
        super().__init__(parent, windowTitle="Edit Points", minimumWidth=320)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        form = QFormLayout(self)
        form.addRow(create_plain_text_label(heading))
        self.fields = []
        maximum = max(_MAX_POINTS, 1000 * notation.magnitude)
        decimals = 3 if notation.is_multiplicative else max(2, 2 - int(np.log10(notation.magnitude)))
        limits = {
            "decimals": decimals,
            "minimum": _MIN_FACTOR if notation.is_multiplicative else -maximum,
            "maximum": maximum,
        }
        for score, value in zip(scores, notation.to_display_units(np.array(points)).tolist(), strict=True):
            self.fields.append(QDoubleSpinBox(**limits, singleStep=10 ** (1 - decimals)))
            self.fields[-1].setValue(value)
            title = f"Points for {score}:" if score else f"{notation.unit_label.capitalize()}:"
            form.addRow(create_plain_text_label(title), self.fields[-1])
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        form.addRow(buttons)
        self.fields[0].selectAll()
        # The fields round their values, so an unchanged field must return its original, unrounded points.
        initial_state = list(zip(self.fields, [field.value() for field in self.fields], points, strict=True))
        self.accepted.connect(
            lambda: apply_points(
                [
                    value if f.value() == rounded else float(notation.from_display_units(f.value()))
                    for f, rounded, value in initial_state
                ]
            )
        )
