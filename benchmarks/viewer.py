"""Measure the latency of Hierarchy Viewer, and the time that concept naming adds to a fit.

Run as `python benchmarks/viewer.py`. It generates its hierarchies and rows, and needs no display.
"""

import os
import statistics
import time
from collections.abc import Callable, Iterator

import numpy as np
from AnyQt.QtTest import QTest
from AnyQt.QtWidgets import QApplication
from common import measure_median_seconds, print_table
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table

from orangecontrib.hint.engine.assembly.naming import name_concepts
from orangecontrib.hint.engine.data.feature import Feature
from orangecontrib.hint.engine.model.hierarchy import Concept, Hierarchy
from orangecontrib.hint.engine.model.lookup import Lookup, enumerate_combinations
from orangecontrib.hint.engine.model.sums import Sum, Term
from orangecontrib.hint.model import HINTModel
from orangecontrib.hint.space import space_table
from orangecontrib.hint.widgets.owhierarchyviewer import OWHierarchyViewer

REPEATS = 5


def make_random_model(n_concepts: int) -> HINTModel:
    """Return a tree of `n_concepts` tables, each a noisy weighted sum of two or three inputs.

    The noise prevents an early formula match, so the whole formula search runs.
    """
    rng = np.random.default_rng(0)
    arities = rng.integers(2, 4, n_concepts)
    features = [Feature.create_uniform(f"feature {i}", ("low", "medium", "high")) for i in range(sum(arities - 1) + 1)]
    pending_nodes: list[Feature | Concept] = [*features]
    concepts = []
    for index, arity in enumerate(arities):
        inputs, pending_nodes = pending_nodes[:arity], pending_nodes[arity:]
        shape = tuple(len(node.values) for node in inputs)
        cells = enumerate_combinations(shape)
        scores = cells @ rng.uniform(0.5, 2, arity) + rng.normal(0, 0.3, len(cells))
        outputs = np.searchsorted(np.quantile(scores, [0.25, 0.5, 0.75]), scores)
        table = Lookup(shape, 4, outputs) if pending_nodes else Lookup.from_distributions(shape, np.eye(4)[outputs])
        concepts.append(
            Concept(f"c{index}" if pending_nodes else "class", tuple("ABCD"), tuple(n.name for n in inputs), table)
        )
        pending_nodes.append(concepts[-1])
    hierarchy = name_concepts(Hierarchy(tuple(features), tuple(concepts), ("class",)), (), ())
    domain = Domain([DiscreteVariable(f.name, f.values) for f in features], DiscreteVariable("class", tuple("ABCD")))
    return HINTModel(hierarchy, domain)


def make_random_scorecard(n_terms: int) -> HINTModel:
    """Return a scorecard of `n_terms` curves with six knots each."""
    rng, knots = np.random.default_rng(0), np.linspace(-2, 2, 6)
    names, classes = tuple(f"number {i}" for i in range(n_terms)), ("no", "yes")
    quantiles = tuple(np.quantile(rng.normal(size=1000), np.linspace(0, 1, 21)).tolist())
    features = tuple(Feature(name, ("any",), (1.0,), (), quantiles=quantiles) for name in names)
    terms = tuple(Term("curve", rng.normal(size=(6, 1)), np.ones(6), knots) for _ in names)
    root = Concept("class", classes, names, Sum("thresholds", terms, np.zeros(1), 2, (0, 1), (0.0,), is_root=True))
    domain = Domain(list(map(ContinuousVariable, names)), DiscreteVariable("class", classes))
    return HINTModel(Hierarchy(features, (root,), ("class",)), domain)


def measure_latency(viewer: OWHierarchyViewer, action: Callable[[int], object]) -> tuple[float, float]:
    """Return the median milliseconds from `action` until the window is repainted, and until the outputs are sent."""
    repaint_seconds, output_seconds = [], []
    for repeat in range(REPEATS):
        start = time.perf_counter()
        action(repeat)
        viewer.repaint()
        repaint_seconds.append(time.perf_counter() - start)
        while viewer.task:
            QTest.qWait(2)
        output_seconds.append(time.perf_counter() - start)
    return 1000 * statistics.median(repaint_seconds), 1000 * statistics.median(output_seconds)


def measure_viewer(size: str, model: HINTModel, n_rows: int) -> Iterator[tuple[object, ...]]:
    viewer = OWHierarchyViewer()
    data, names = space_table(model, n_rows), [concept.name for concept in model.hierarchy.concepts]
    viewer.show()
    table = viewer.panel.table

    def send_inputs(rows: Table | None) -> None:
        viewer.set_hierarchy(model)
        viewer.set_data(rows)
        viewer.handleNewSignals()

    def trace_row(row: int) -> None:
        viewer.tabs.setCurrentWidget(viewer.whatif)
        viewer.whatif.row_picker.number_spin.setValue(row + 2)

    scorecard_actions: dict[str, Callable[[int], object]] = {
        "click a feature, and the root": lambda repeat: viewer.select_node("class" if repeat % 2 == 0 else "number 0"),
        "click a knot": lambda repeat: viewer.panel.points_page.view.clicked.emit(("class", repeat), False),
        "edit its points": lambda repeat: viewer.history.add_edit(
            viewer.edited_hierarchy.build_points_edit("class", 0, [repeat])
        ),
    }
    table_actions: dict[str, Callable[[int], object]] = {
        "click a concept": lambda repeat: viewer.select_node(names[repeat]),
        "click a line of rules": lambda repeat: table.table.selectRow(repeat % 3),
        "correct the rules": lambda repeat: viewer.correct_rules(repeat % 4),
    }
    actions: dict[str, Callable[[int], object]] = {
        "open, without data": lambda _: send_inputs(None),
        "open, with data": lambda _: send_inputs(data),
        **(scorecard_actions if model.hierarchy.sums else table_actions),
        "follow another row": trace_row,
    }
    for label, action in actions.items():
        yield (size, f"{n_rows:,}", label, *measure_latency(viewer, action))
    viewer.onDeleteWidget()


def measure_naming(n_concepts: int) -> tuple[int, float]:
    hierarchy = make_random_model(n_concepts).hierarchy
    return n_concepts, 1000 * measure_median_seconds(4 * REPEATS, name_concepts, hierarchy, (), ())


def main() -> None:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    app = QApplication([])
    header = ["hierarchy", "rows", "action", "window repainted, ms", "outputs sent, ms"]
    models = {f"{size} tables": make_random_model(size) for size in (12, 100)}
    models |= {f"{size} curves": make_random_scorecard(size) for size in (12, 100)}
    print_table(header, (row for size, model in models.items() for row in measure_viewer(size, model, 100_000)))
    print_table(["concepts", "naming, ms"], map(measure_naming, (12, 100)))
    app.quit()


if __name__ == "__main__":
    main()
