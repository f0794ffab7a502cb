"""Record this release's compatibility fixtures: `python -m tests.stored.record tests/stored/VERSION`.

Never re-record the directory of a published release.
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
from Orange.classification import TreeLearner
from Orange.data import ContinuousVariable, Domain, Table, TimeVariable
from orangecanvas.scheme import Scheme

from orangecontrib.hint import C45Learner, ConstructFeatures, HINTLearner, HINTModel, RemoveRedundant
from orangecontrib.hint.dexi import read_dexi, write_dexi
from orangecontrib.hint.engine.data.feature import Feature
from orangecontrib.hint.engine.model.hierarchy import Concept, Hierarchy
from orangecontrib.hint.engine.model.lookup import Lookup
from orangecontrib.hint.estimators import HINTClassifier, HINTTransformer
from orangecontrib.hint.widgets.headless import get_widget_registry, run_workflow
from tests import conftest  # noqa: F401 (selects offscreen Qt and isolates the user's settings)
from tests.any_table import CODE, GRADE, TARGET, as_frame, make_clean_table, with_column
from tests.stored.results import collect_workflow_results, compute_model_results

SETTINGS = {
    "HINT Samples": {"sample": "monk-2"},
    "DEXi Model": {"relative_path": "model.dxi", "n_rows": 30, "noise_percent": 10, "seed": 3},
    "Hierarchy Viewer": {"table_mode": "all"},
    "Save DEXi": {"stored_name": "edited.dxi", "stored_path": "."},
    "Export Model": {"form": "sql", "table": "cars"},
    "HINT Decompose": {
        "directions": {"x1": 1},
        "learner_name": "mine",
        "method": "min_error",
        "fixed_m": True,
        "m": 0.5,
        "columns": "replace",
    },
    "Redundancy Removal": {"method": "min_error", "fixed_m": True, "m": 1.0, "keep": ["x3"]},
    "Feature Constructor": {"n_features": 2, "max_bound": 3, "include": [("x1", "x6")], "exclude": [("x1", "x2")]},
    "Partition Explorer": {"groups": [("pair", ["x1", "x2"])], "method": "min_error", "m": 1.0, "finish": True},
    "C4.5": {"learner_name": "tree", "min_samples_leaf": 3, "confidence_percent": 10, "subtree_raising": False},
    "Learning Curve": {"first_percent": 20.0, "n_points": 2, "logarithmic": True, "repeats": 2, "score": "AUC"},
    "Feature Sweep": {"method": "min_error", "max_features": 1, "folds": 2},
}
LINKS = [
    *(("HINT Samples", "Data", name, "Data") for name in list(SETTINGS)[5:]),
    ("C4.5", "Learner", "Learning Curve", "Learner"),
    ("DEXi Model", "Model", "Hierarchy Viewer", "Hierarchy"),
    ("DEXi Model", "Data", "Hierarchy Viewer", "Data"),
    ("Hierarchy Viewer", "Model", "Save DEXi", "Hierarchy"),
]


def record_release(directory):
    directory.mkdir()
    rng, data = np.random.default_rng(0), make_clean_table()
    data = with_column(data, ContinuousVariable("size"), (data.X[:, 2] + rng.random(len(data)) / 2).round(2))
    data = with_column(data, TimeVariable("day", have_date=True), 86400 * rng.integers(19000, 19100, len(data)))
    with data.unlocked():
        data.X[rng.random(data.X.shape) < 0.03] = np.nan
    data[::4].save(str(directory / "rows.tab"))
    target_values = np.exp(np.nan_to_num(data.get_column("size")) + rng.normal(0, 0.1, len(data)))
    regression_data = Table.from_numpy(
        Domain(data.domain.attributes, ContinuousVariable("price")), data.X, target_values
    )
    preprocessors = [RemoveRedundant(), ConstructFeatures(2)]
    models = {
        "hint": HINTLearner(groups={"both": [GRADE.name, CODE.name]})(data),
        "hint-preprocessed": HINTLearner("min_error", preprocessors=preprocessors)(data),
        "hint-sparse-table": HINTModel(make_sparse_hierarchy(), data.domain),
        "hint-amounts": HINTLearner(monotone={GRADE.name: 1})(regression_data),
        "c45": C45Learner()(data[::2]),
        "tree-with-new-features": TreeLearner(preprocessors=preprocessors)(data[::2]),
        "classifier": HINTClassifier().fit(*as_frame(data)),
        "transformer": HINTTransformer(2).fit(*as_frame(data)),
    }
    write_dexi(models["hint"], directory / "model.dxi")
    for name, model in models.items():
        (directory / f"{name}.pkcls").write_bytes(pickle.dumps(model))
    rows = Table(str(directory / "rows.tab"))
    results = {f"{name}.pkcls": compute_model_results(model, rows) for name, model in models.items()}
    results["model.dxi"] = compute_model_results(read_dexi(directory / "model.dxi"), rows)
    results["workflow.ows"] = record_workflow(directory / "workflow.ows", rows)
    save_results(directory / "results.json", results)


def save_results(path, results):
    lines = (f"{json.dumps(name)}: {json.dumps(result)}" for name, result in results.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def make_sparse_hierarchy():
    """Return a hierarchy with the storage fields that a small fit omits: a sparse table and `missing_is_value`."""
    grade = Feature(GRADE.name, GRADE.values, (0.5, 0.25, 0.25))
    code = Feature(CODE.name, (*CODE.values, "missing"), (0.25,) * 4, missing_is_value=True)
    rng = np.random.default_rng(0)
    lookup_options = {"rows": [[0, 0], [1, 3], [2, 1]], "fallback": rng.normal(size=(8, 2))}
    table = Lookup.from_distributions((3, 4), rng.dirichlet([1, 1], 3), **lookup_options)
    return Hierarchy((grade, code), (Concept("y", TARGET.values, (grade.name, code.name), table),), ("y",))


def save_new_workflow(path, title, settings, links):
    """Write a workflow to `path`.

    `settings` maps each node title to (widget name, widget settings). `links` has (source, output, sink, input) tuples.
    """
    descriptions = {description.name: description for description in get_widget_registry().widgets("HINT")}
    scheme = Scheme(title=title)
    nodes = {
        node_title: scheme.new_node(descriptions[name], node_title, (150 * (index % 4), 120 * (index // 4)), properties)
        for index, (node_title, (name, properties)) in enumerate(settings.items())
    }
    for source, output, sink, channel in links:
        scheme.new_link(
            nodes[source], nodes[source].output_channel(output), nodes[sink], nodes[sink].input_channel(channel)
        )
    with path.open("wb") as file:
        scheme.save_to(file, pickle_fallback=False)


def save_workflow_state(workflow, path):
    assert not workflow.errors, workflow.errors
    for node in workflow.scheme.nodes:
        widget = workflow.widgets[node.title]
        node.properties = widget.settingsHandler.pack_data(widget)
        for name in ("savedWidgetGeometry", "path"):  # These settings are machine-specific.
            node.properties.pop(name, None)
    workflow.scheme.sync_node_properties = lambda: None
    with path.open("wb") as file:
        workflow.scheme.save_to(file, pickle_fallback=False)


def record_workflow(path, rows):
    assert {description.name for description in get_widget_registry().widgets("HINT")} == SETTINGS.keys()
    settings = {name: (name, properties) for name, properties in SETTINGS.items()}
    save_new_workflow(path, "Every widget, with settings of its own", settings, LINKS)
    with run_workflow(path) as workflow:
        viewer = workflow.widgets["Hierarchy Viewer"]
        viewer.select_node("both")
        viewer.rename_concept(
            "both good", [f"level {index}" for index, _ in enumerate(viewer.edited_hierarchy.hierarchy["both"].values)]
        )
        workflow.settle()
        table = viewer.panel.table
        table.table.setCurrentIndex(table.model.index(0, 0))
        viewer.correct_rules(int(viewer.edited_hierarchy.hierarchy["both good"].table.outputs[0] == 0))
        workflow.settle()
        save_workflow_state(workflow, path)
        return collect_workflow_results(workflow, rows)


if __name__ == "__main__":
    record_release(Path(sys.argv[1]))
