"""Pop-up menus that set one input of a case."""

import re
from collections.abc import Callable

import numpy as np
from AnyQt.QtCore import Qt
from AnyQt.QtGui import QCursor
from AnyQt.QtWidgets import QLabel, QLineEdit, QMenu, QWidget, QWidgetAction
from Orange.data import TimeVariable

from ....engine.runtime.arrays import MISSING

UNKNOWN = "?"


def parse_number(text: str, is_date: bool) -> float:
    """Parse a date or a number with optional thousands separators. Return NaN if invalid or not finite."""
    text = text.strip().replace("−", "-")
    if re.fullmatch(r"-?\d{1,3}(,\d{3})+(\.\d*)?", text):
        text = text.replace(",", "")
    try:
        number = float(TimeVariable("typed").parse(text) if is_date else text)
    except ValueError:
        return np.nan
    return number if np.isfinite(number) else np.nan


def show_value_menu(parent: QWidget, values: tuple[str, ...], set_value: Callable[[float], None]) -> None:
    _show_menu(QMenu(parent), [*enumerate(values), (MISSING, f"{UNKNOWN} (unknown)")], set_value)


def show_number_menu(parent: QWidget, current_text: str, is_date: bool, set_value: Callable[[float], None]) -> None:
    menu, field = QMenu(parent), QLineEdit(current_text)
    field.selectAll()
    hint = QLabel(f"Type a {'date' if is_date else 'number'} and press Enter.", margin=4)
    for widget in (hint, field):
        action = QWidgetAction(menu)
        action.setDefaultWidget(widget)
        menu.addAction(action)

    def on_enter() -> None:
        if np.isnan(number := parse_number(field.text(), is_date)):
            hint.setText(f"That is not {'a date like 2024-12-31' if is_date else 'a number like 1250.5'}.")
        else:
            menu.close()
            set_value(number)

    field.returnPressed.connect(on_enter)
    _show_menu(menu, [(np.nan, f"{UNKNOWN} (unknown)")], set_value)
    field.setFocus()


def _show_menu(menu: QMenu, choices: list[tuple[float, str]], set_value: Callable[[float], None]) -> None:
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    for value, label in choices:
        menu.addAction(label.replace("&", "&&")).triggered.connect(lambda _, value=value: set_value(value))
    menu.popup(QCursor.pos())
