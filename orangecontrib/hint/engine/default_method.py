"""The default method (`method="auto"`), from a dataset to a hierarchy."""

from dataclasses import replace

from .assembly.nodes import assemble_hierarchy
from .assembly.remembered_rows import with_remembered_rows
from .data.examples import Examples, prepare_examples
from .data.huber_loss import HuberLoss
from .dataset import Dataset
from .gam.to_nodes import build_scorecard_spec
from .inputs.directions import format_contradiction_notes
from .model.extras import ResidualDistribution
from .model.hierarchy import Hierarchy
from .model_selection import FINAL_ROWS, Comparison, compare
from .options import Options
from .runtime.linear_algebra import limit_blas_threads
from .runtime.monitor import Monitor
from .tree.fitting.fitter import TableFitter
from .tree.objective.structure import Tree
from .tree.postprocessing.discretization import round_tables
from .tree.postprocessing.gains import compute_concept_gains
from .tree.postprocessing.numeric_root import estimate_residual_distribution, fit_regression_root
from .tree.postprocessing.to_nodes import HierarchySpec, build_tree_spec
from .tree.search.initialization import build_flat_tree

NO_STRUCTURE_NOTE = "No structure was found: no feature predicts the target better than chance."
STOPPED_NOTE = "The search was stopped early."

_N_FINE_BINS = 255  # bins per numeric column, whose edges are the candidate cuts: more are more precise and slower
_PREVIEW_ROWS = 5000


def prepare_auto_examples(dataset: Dataset, options: Options, monitor: Monitor) -> Examples:
    return prepare_examples(dataset, _N_FINE_BINS, options.n_jobs, monitor, keep_raw_columns=True)


def fit_default_method(dataset: Dataset, options: Options, monitor: Monitor) -> Hierarchy:
    """Fit a scorecard and a tree of tables, and assemble the selected model into a hierarchy."""
    examples = prepare_auto_examples(dataset, options, monitor.create_submonitor(0, 0.05))

    def report_best_tree(tree: Tree, fitter: TableFitter) -> None:
        if monitor.on_best:
            spec = build_tree_spec(round_tables(tree), fitter.encodings, examples.take_first(_PREVIEW_ROWS))
            monitor.on_best(
                assemble_hierarchy(
                    *(spec if examples.target_values is None else fit_regression_root(spec, _PREVIEW_ROWS).spec)
                )
            )

    spec, residual_distribution = build_selected_spec(
        compare(examples, options, monitor.create_submonitor(0.05, 0.95), report_best_tree), examples
    )
    monitor.report_progress(0.98)
    notes = (
        (NO_STRUCTURE_NOTE,) * (not spec.nodes[-1].inputs)
        + (STOPPED_NOTE,) * monitor.is_stop_requested()
        + format_contradiction_notes(examples)
    )
    hierarchy = assemble_hierarchy(*spec, notes=notes, monitor=monitor.create_submonitor(0.98, 1))
    return with_remembered_rows(replace(hierarchy, residuals=residual_distribution), examples)


@limit_blas_threads()
def build_selected_spec(selection: Comparison, examples: Examples) -> tuple[HierarchySpec, ResidualDistribution | None]:
    """Return the node specification of the selected model, and its residual distribution if the target is numeric."""
    if (scorecard := selection.scorecard) and selection.winner == "scorecard":
        loss, residual_distribution = scorecard.model.loss, None
        if isinstance(loss, HuberLoss):
            residual_distribution = estimate_residual_distribution(
                loss, loss.predict_target(scorecard.model.held_out_scores()), scorecard.optimism
            )
        return build_scorecard_spec(scorecard, examples, scorecard.gains()), residual_distribution
    if selection.winner == "tree" and selection.tree and selection.fitter:
        spec, cost = (
            build_tree_spec(
                selection.tree,
                selection.fitter.encodings,
                examples,
                compute_concept_gains(selection.tree, selection.fitter),
            ),
            selection.tree.cost,
        )
    else:
        spec, cost = build_tree_spec(build_flat_tree(selection.rows, {}, Tree({})), (), examples), 0.0
    if examples.raw_target is None:
        return spec, None
    spec, loss, held_out_predictions = fit_regression_root(spec, FINAL_ROWS)
    return spec, estimate_residual_distribution(loss, held_out_predictions, cost / 2)
