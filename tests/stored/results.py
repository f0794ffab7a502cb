"""The outputs of stored models and workflows as JSON data. None depends on the current search algorithm."""

import pickle

import numpy as np
from Orange.data import Domain, Table

from orangecontrib.hint.estimators import HINTClassifier, HINTRegressor, HINTTransformer
from tests.any_table import as_frame


def compute_model_results(model, rows):
    """Return the model's probabilities, predictions or transformed columns for `rows`, rounded, with NaN as -1."""
    if isinstance(model, HINTClassifier):
        outputs = model.predict_proba(as_frame(rows)[0])
    elif isinstance(model, HINTTransformer):
        outputs = model.transform(as_frame(rows)[0])
    elif model.domain.has_continuous_class:
        outputs = model(rows.transform(Domain(rows.domain.attributes)))
    else:
        outputs = model(rows, model.Probs)
    return np.nan_to_num(outputs, nan=-1).round(6).tolist()


def compute_model_details(model, rows):
    """Return the predictions for `rows`, and the parts of the hierarchy that predictions do not reveal."""
    is_estimator = isinstance(model, HINTClassifier | HINTRegressor)
    hierarchy, inputs = (model.hierarchy_, as_frame(rows)[0]) if is_estimator else (model.hierarchy, rows)
    if hierarchy.gives_amounts:
        predictions = {"intervals": np.round([model.predict(inputs), *model.predict_interval(inputs)], 5).tolist()}
    else:
        classes = model.predict(inputs) if is_estimator else model(inputs)
        predictions = {"classes": classes.tolist(), "probabilities": compute_model_results(model, rows)}
    return predictions | {
        "concepts": [[concept.name, list(concept.inputs), list(concept.values)] for concept in hierarchy.concepts],
        "marks": {
            concept.name: [np.flatnonzero(concept.table.get_flags(flag)).tolist() for flag in ("corrected", "locked")]
            for concept in hierarchy.tables
        },
        "costs": None if hierarchy.costs is None else hierarchy.costs.round(6).tolist(),
        "directions": dict(hierarchy.monotone),
        "changes": [[change.concept, change.rule, list(change.before), change.after] for change in hierarchy.changes],
        "remembered rows": len(hierarchy.remembered_rows.cells) if hierarchy.remembered_rows else 0,
        "has DEXi file": hierarchy.origin is not None,
    }


def connect_scorecard(workflow, directory):
    """Send the stored scorecard to its viewer. Orange's Load Model cannot keep a path in literal settings."""
    viewer = workflow.widgets["Scorecard"]
    viewer.set_hierarchy(pickle.loads((directory / "scorecard.pkcls").read_bytes()))
    viewer.set_data(Table(str(directory / "scorecard.tab")))
    viewer.handleNewSignals()
    workflow.settle()


def collect_edit_results(workflow, directory):
    """Return the results of the edits in edits.ows. Call `connect_scorecard` first."""
    decisions, loans = Table(str(directory / "revised.tab")), Table(str(directory / "scorecard.tab"))
    start = workflow.output("Revision", "Learner").start
    return {
        "tables": compute_model_details(workflow.output("Tables", "Model"), decisions),
        "scorecard": compute_model_details(workflow.output("Scorecard", "Model"), loans),
        "rejected": {
            concept.name: np.flatnonzero(concept.table.get_flags("locked")).tolist() for concept in start.tables
        },
        "case": workflow.widgets["Scorecard"].whatif.trace.probabilities.round(6).tolist(),
        "explains repaid": "p(repaid)" in workflow.output("Scorecard", "Reasons").domain,
        "collapsed": sorted(workflow.widgets["Tables"].graph.graph_spec.collapsed),
    }


def collect_workflow_results(workflow, rows):
    """Return the viewer's edited DEXi model, and the settings of the other widgets as seen in their outputs."""
    edited_model = workflow.output("Hierarchy Viewer", "Model")
    return {
        "edited concepts": [[concept.name, *concept.values] for concept in edited_model.hierarchy.concepts],
        "edited model": compute_model_results(edited_model, rows),
        "selected rules": workflow.widgets["Hierarchy Viewer"].panel.table.get_selected_rules().tolist(),
        "sampled rows": len(workflow.output("DEXi Model", "Data")),
        "sample": workflow.output("HINT Samples", "Data").name,
        "HINT": _format_parameters(workflow.output("HINT Decompose", "Learner"), "name", "method", "m"),
        "C4.5": _format_parameters(
            workflow.output("C4.5", "Learner"), "min_samples_leaf", "confidence", "subtree_raising"
        ),
        "removal": _format_parameters(workflow.output("Redundancy Removal", "Preprocessor"), "method", "m", "keep"),
        "construction": _format_parameters(
            workflow.output("Feature Constructor", "Preprocessor"), "n_features", "include", "exclude"
        ),
        "group": sorted(workflow.output("Partition Explorer", "Model").hierarchy["pair"].leaves),
        "runs": [len(workflow.output(title, "Runs")) for title in ("Learning Curve", "Feature Sweep")],
    }


def _format_parameters(estimator, *names):
    return {name: repr(getattr(estimator, name)) for name in names}
