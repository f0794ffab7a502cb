"""The Overview tab: facts about the whole hierarchy, and the legend of its graph."""

from collections.abc import Collection, Sequence
from html import escape

from AnyQt.QtCore import pyqtSignal
from AnyQt.QtWidgets import QFrame, QTextBrowser

from ..tables.rule_models import VIOLATION_MARK

_NO_INPUT_MESSAGE = (
    "Connect HINT Decompose, Redundancy Removal, Feature Constructor or a model, and then the data if you wish."
)
_LEGEND = {
    "table": "A blue, rounded box is a <b>table</b>: the boxes to its right act together. Click it to see its rules.",
    "scorecard": "An orange box is a sum. In a <b>scorecard</b> each input earns points or a factor by itself.",
    "subtotal": "A <b>subtotal</b> adds up the points of a group. Its inputs still act separately.",
    "index": "An <b>index</b> is a number worked out from others, such as a difference or a ratio.",
    "gain": "<b>Saves</b> is how much of the error a concept removes, on rows that were not learned from.",
}
_MARKS_LEGEND = (
    "The small number counts a box's values, a percentage on a line is an input's share of the influence, "
    "and a dashed box is used by several concepts."
)


class Overview(QTextBrowser):
    concept_clicked = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__(openLinks=False, frameShape=QFrame.Shape.NoFrame)
        self.document().setDocumentMargin(8)
        self._violating_concepts: Sequence[str] = ()
        self.anchorClicked.connect(lambda url: self.concept_clicked.emit(self._violating_concepts[int(url.fragment())]))

    def show_facts(
        self, facts: Sequence[tuple[str, str]], violating_concepts: Sequence[str], legend_keys: Collection[str]
    ) -> None:
        """Display `facts`, the legend entries for `legend_keys`, and links to the non-monotone `violating_concepts`."""
        self._violating_concepts = violating_concepts
        links = [f'<a href="#{index}">{escape(name)}</a>' for index, name in enumerate(violating_concepts)]
        sections = [(label, escape(text)) for label, text in facts]
        legend = "</p><p>".join([*(text for key, text in _LEGEND.items() if key in legend_keys), _MARKS_LEGEND])
        sections += [
            ("Reading the picture", legend),
            (f"{VIOLATION_MARK} Rules against the trend, in", "<br>".join(links)),
        ]
        self.setHtml(
            "".join(f"<p><b>{label}</b><br>{text}</p>" for label, text in sections if text)
            if facts
            else _NO_INPUT_MESSAGE
        )
