"""Colours, fonts and text formatting that the views share."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape

import numpy as np
from AnyQt.QtGui import QColor, QFont, QPalette
from Orange.widgets.utils.colorpalettes import LimitedDiscretePalette

from ...engine.drawing.layout import FONT_SIZE
from ...engine.runtime.arrays import Floats

#: For text on a value's fill colour, which is light in both the light and the dark theme.
DARK_TEXT = QColor("#1b1b1b")
ALERT_COLOUR = QColor("#c4320a")
REFERENCE_COLOUR = QColor("#6b7785")
MATCH_COLOUR = QColor("#f5c518")
ACCENT = QColor("#3c8ddb")
_SUM_COLOUR = QColor("#f0a030")

# RGB stops from sand to blue. Luminance decreases, so the order is readable without colour vision.
# The palette avoids colours that imply good or bad.
_SEQUENTIAL_PALETTE = np.array([(253, 240, 190), (205, 228, 190), (155, 208, 205), (120, 180, 220), (112, 148, 214)])
# The Okabe-Ito palette for colour-blind readers, with grey instead of its red and black.
_CATEGORICAL_PALETTE = ("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#0072b2", "#d6c82a", "#999999")


class Theme:
    """The colours and fonts of a scene, derived from its `background` and `text` colours."""

    def __init__(self, background: QColor, text: QColor) -> None:
        self.background, self.text = background, text
        self.muted, self.line = blend_colours(background, text, 0.72), blend_colours(background, text, 0.38)
        self.concept, self.feature = blend_colours(background, ACCENT, 0.2), blend_colours(background, text, 0.05)
        self.sum = blend_colours(background, _SUM_COLOUR, 0.28)
        self.font, self.bold_font, self.small_font = QFont(), QFont(), QFont()
        for font, size in ((self.font, FONT_SIZE), (self.bold_font, FONT_SIZE), (self.small_font, FONT_SIZE - 2)):
            font.setPixelSize(size)
            font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)  # text widths then scale with the zoom
        self.bold_font.setBold(True)

    @classmethod
    def from_palette(cls, palette: QPalette) -> Theme:
        return cls(palette.color(QPalette.ColorRole.Base), palette.color(QPalette.ColorRole.Text))

    @classmethod
    def create_printable(cls) -> Theme:
        return cls(QColor("white"), DARK_TEXT)


def get_categorical_colours(n_values: int) -> list[QColor]:
    """Return `n_values` distinct colours for unordered values."""
    fits_palette = n_values <= len(_CATEGORICAL_PALETTE)
    return (
        [*map(QColor, _CATEGORICAL_PALETTE[:n_values])]
        if fits_palette
        else list(LimitedDiscretePalette(n_values).qcolors)
    )


def get_ordinal_colours(n_values: int) -> list[QColor]:
    """Return `n_values` evenly spaced colours of the sequential palette, from light to dark."""
    return interpolate_colours(np.arange(n_values))


def interpolate_colours(values: Floats) -> list[QColor]:
    """Map `values` linearly onto the sequential palette, from light at the minimum to dark at the maximum."""
    positions = (values - values.min()) / (np.ptp(values) or 1) if len(values) else values
    stops = np.linspace(0, 1, len(_SEQUENTIAL_PALETTE))
    channels = np.column_stack([np.interp(positions, stops, channel) for channel in _SEQUENTIAL_PALETTE.T])
    return [QColor(*colour) for colour in channels.astype(int).tolist()]


def blend_colours(colour: QColor, other: QColor, fraction: float) -> QColor:
    """Interpolate linearly in RGB from `colour` (`fraction` = 0) to `other` (`fraction` = 1)."""
    pairs = zip(colour.getRgb()[:3], other.getRgb()[:3], strict=True)
    return QColor(*(round(channel + fraction * (other_channel - channel)) for channel, other_channel in pairs))


def format_tooltip(*lines: str) -> str:
    """Return a rich-text tooltip of the non-empty `lines`, HTML-escaped because they may contain user text."""
    return "<qt>" + "<br>".join(escape(line) for line in lines if line) + "</qt>"


def format_row_count(weight: float) -> str:
    number = f"{weight:,.0f}" if weight >= 100 else f"{weight:.3g}"
    return f"{number} row{'' if number == '1' else 's'}"


def format_list(texts: Sequence[str], separator: str = ", ", max_items: int = 20) -> str:
    """Join the first `max_items` of `texts`, and append the number of omitted items."""
    suffix = f" and {len(texts) - max_items:,} more" if len(texts) > max_items else ""
    return separator.join(texts[:max_items]) + suffix
