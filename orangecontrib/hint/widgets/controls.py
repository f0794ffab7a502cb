"""Controls shared by several widgets."""

from collections.abc import Callable, Mapping

from AnyQt.QtCore import Qt
from AnyQt.QtWidgets import QComboBox, QLabel
from Orange.widgets.widget import OWWidget


def create_plain_text_label(text: str = "") -> QLabel:
    """Return a word-wrapping label that never interprets `text` as HTML."""
    # Without minimumWidth, a long word would widen the label.
    return QLabel(text, textFormat=Qt.PlainText, wordWrap=True, minimumWidth=1)


def create_setting_combo(
    widget: OWWidget, setting: str, labels: Mapping[str, str], callback: Callable[[], object]
) -> QComboBox:
    """Return a combo box bound to `widget`'s `setting`, which stores a key of `labels` rather than an index."""
    names, combo = list(labels), QComboBox()
    combo.addItems(labels.values())

    def show_value(name: str) -> None:
        combo.setCurrentIndex(names.index(name) if name in names else -1)

    def on_activated(index: int) -> None:
        setattr(widget, setting, names[index])
        callback()

    show_value(getattr(widget, setting))
    combo.activated.connect(on_activated)
    widget.connect_control(setting, show_value)
    setattr(widget.controls, setting, combo)
    return combo
