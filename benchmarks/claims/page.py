"""Generation of doc/paper.md and its images from the measured claims."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from common import iter_table_lines
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from orangecontrib.hint.engine.drawing.svg import to_svg
from orangecontrib.hint.engine.model.hierarchy import Hierarchy

DOC_DIRECTORY = Path(__file__).parents[2] / "doc"
PAPER, DEFAULT, C45 = "paper's method", "default method", "C4.5"
_COLOURS = {PAPER: "#0072b2", DEFAULT: "#009e73", C45: "#d55e00"}

#: Maps the label of each curve to its points, as {x: y}.
Curves = Mapping[str, Mapping[float, float]]

_INTRODUCTION = """\
# The paper's claims, measured

Each claim of Zupan, Bohanec, Demšar and Bratko, *Feature Transformation by Function Decomposition* (1998), stands here
beside our measurement. `python benchmarks/paper_claims.py PATH_TO_SUITE` writes this page and its plots. All samples
are seeded.

The verdicts are for the paper's method: `method="min_complexity"`, with bound sets of two.
Our set-up differs in three ways:

- The paper's housing model is not public. *Housing* is a model-made stand-in with its published shape, and *enterprise*
  is a real model of nearly the same size.
- We compare with the paper's text, not with points read from its plots.
- C4.5 is this add-on's own, with its defaults."""

_CREDITS = """\
## Data

The official MONK samples are by S. Thrun et al., from the UCI Machine Learning Repository. The nursery, employ and
enterprise models are by M. Bohanec, V. Rajkovič, M. Olave and B. Urh. None of them ships with the add-on."""


class Claim(NamedTuple):
    statement: str
    measurement: str
    holds: bool

    @property
    def verdict(self) -> str:
        return "holds" if self.holds else "**differs**"


class Section(NamedTuple):
    title: str
    claims: Sequence[Claim]
    paragraphs: Sequence[str]


def write_page(sections: Sequence[Section]) -> None:
    claims = [claim for section in sections for claim in section.claims]
    differences = [f"- {claim.statement}. Here: {claim.measurement}." for claim in claims if not claim.holds]
    parts = [_INTRODUCTION, "## Where we differ", f"{len(claims) - len(differences)} of the {len(claims)} claims hold."]
    if differences:
        parts[-1] += " These do not:\n\n" + "\n".join(differences)
    for title, section_claims, paragraphs in sections:
        rows = [(claim.statement, claim.measurement, claim.verdict) for claim in section_claims]
        parts += [f"## {title}", format_table(["The paper", "Here", "Verdict"], rows), *paragraphs]
    (DOC_DIRECTORY / "paper.md").write_text("\n\n".join([*parts, _CREDITS]) + "\n", encoding="utf-8")


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(iter_table_lines(header, rows))


def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage, without rounding a value below 1 up to 100%."""
    return "100%" if fraction == 1 else f"{min(fraction, 0.9999):.2%}" if fraction > 0.999 else f"{fraction:.1%}"


def save_hierarchy_image(name: str, caption: str, hierarchy: Hierarchy) -> str:
    """Write `hierarchy` as an SVG file, and return its Markdown image link."""
    path = _make_image_path(f"{name}.svg")
    path.write_text(to_svg(hierarchy), encoding="utf-8")
    return _format_image_link(caption, path)


def save_plot(name: str, x_label: str, y_label: str, panels: Mapping[str, Curves]) -> str:
    """Write a PNG file with one subplot per entry of `panels`, and return its Markdown image link."""
    figure = Figure(figsize=(8, 2.7), layout="constrained")
    for axes, (title, curves) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        for label, points in curves.items():
            axes.plot(list(points), list(points.values()), "o-", markersize=3, color=_COLOURS[label], label=label)
        axes.set(title=title, xlabel=x_label)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel(y_label)
    figure.axes[0].legend(frameon=False)
    path = _make_image_path(f"{name}.png")
    figure.savefig(path, dpi=90, metadata={"Software": None})
    return _format_image_link(f"{y_label} against {x_label.lower()}", path)


def _make_image_path(name: str) -> Path:
    directory = DOC_DIRECTORY / "images" / "paper"
    directory.mkdir(exist_ok=True)
    return directory / name


def _format_image_link(caption: str, path: Path) -> str:
    return f"![{caption}]({path.relative_to(DOC_DIRECTORY).as_posix()})"
