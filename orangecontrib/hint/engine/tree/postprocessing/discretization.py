"""Conversion of soft tables to deterministic ones, under a root of class distributions."""

import numpy as np

from ...inputs.rows import combine_codes
from ...runtime.arrays import CODE, MISSING, Codes, Floats
from ...runtime.monitor import Monitor
from ..fitting.em import ROOT_ONLY_SHARPNESS
from ..fitting.fitter import Messages, TableFitter
from ..fitting.thresholds import refit_cuts
from ..objective.structure import ROOT, SoftConcept, Tree
from .isotonic import fit_isotonic_codes, make_tree_monotone

_SHARPNESS_STEPS = (0.0, 0.1, 0.25, 0.5, 0.9)  # annealing schedule: more steps are gentler and slower
_EM_ITERATIONS, _REFINEMENT_SWEEPS = 2, 3  # EM iterations after each step, and maximum sweeps over the cells
_CUT_PENALTY = 3.0  # nats per cut: higher leaves fewer intervals
_MIN_NOISE_RATE = 1e-4  # fraction of the rows
_CERTAINTY_THRESHOLD = 0.999  # probability above which a concept's value is treated as observed
_CURRENT_VALUE_BONUS = 0.5  # nats added to a cell's current value, so that cells do not flip without evidence

# Estimation of the root's class probabilities.
_PRIOR_STRENGTHS = (0.25, 1, 4, 16)  # candidate smoothing strengths, in rows
_CLASS_PRIOR_ROWS = 0.5  # pseudocount, so that an unobserved class keeps a positive probability
_PRIOR_ROWS_PER_NAT = 16  # penalty on the strength, so that weaker smoothing wins a near tie
_SAMPLED_RULE_WEIGHT = 0.8  # of the sampled rule in a cell's prior: lower would lose the rules of empty cells
_HALF_CONFIDENCE_ROWS = 3  # rows in a cell at which its fitted class gets half the weight in the prior
# Shrinkage towards the class prior, for errors in the inner tables: min(maximum, factor × (cost per row) ** power).
_SHRINKAGE_FACTOR, _SHRINKAGE_POWER, _MAX_SHRINKAGE = 0.25, 1.2, 0.2


def discretize_tables(tree: Tree, fitter: TableFitter, monitor: Monitor) -> tuple[Tree, TableFitter]:
    """Anneal and round the tables, then refine cells and cuts. Return the tree and a fitter with the new cuts."""
    for sharpness in _SHARPNESS_STEPS:
        monitor.report_progress(sharpness / 2)
        tree = fitter.fit(tree, _EM_ITERATIONS, sharpness=sharpness)
    tree = _refine_cells(round_tables(tree), fitter, monitor.create_submonitor(0.5, 0.8))
    if any(fitter.encodings[feature].is_ordered for feature in tree.get_features()):
        for cut_penalty in (0.0, _CUT_PENALTY):
            fitter = TableFitter(fitter.columns, refit_cuts(tree, fitter, cut_penalty))
            tree = _refine_cells(tree, fitter, monitor.create_submonitor(0.9, 0.9))
    tree.concepts[ROOT] = tree.concepts[ROOT]._replace(table=_estimate_class_distributions(tree, fitter))
    tree.concepts = make_tree_monotone(tree, fitter.directions).concepts
    if (fitter.rows.x[tree.get_features()] == MISSING).any():
        # EM can encode missing inputs in cells that no other row reaches. Smoothing undid that, so lower the score.
        likelihood_drop = max(
            0.0,
            tree.log_likelihood - fitter.fit(Tree(tree.concepts, _MIN_NOISE_RATE), 0).log_likelihood - tree.cost / 2,
        )
        tree.log_likelihood, tree.score = tree.log_likelihood - likelihood_drop, tree.score - likelihood_drop
    return tree, fitter


def finalize_sampled_tree(sampled_tree: Tree, fitter: TableFitter) -> Tree:
    """Estimate the root's class distributions, with the root rules of `sampled_tree` mixed into their prior."""
    tree = fitter.fit(sampled_tree, _EM_ITERATIONS, sharpness=ROOT_ONLY_SHARPNESS)
    root = tree.concepts[ROOT]
    assert root.prior_mean is not None
    tree.concepts[ROOT] = root._replace(
        prior_mean=_SAMPLED_RULE_WEIGHT * sampled_tree.concepts[ROOT].table
        + (1 - _SAMPLED_RULE_WEIGHT) * root.prior_mean
    )
    tree.concepts[ROOT] = root._replace(table=_estimate_class_distributions(tree, fitter))
    tree.concepts = make_tree_monotone(tree, fitter.directions).concepts
    return tree


def round_tables(tree: Tree) -> Tree:
    """Return `tree` with each cell of its inner tables set to its most probable value."""
    inner_concepts = {
        key: _with_outputs(tree.concepts[key], tree.concepts[key].table.argmax(-1)) for key in tree.get_inner_concepts()
    }
    return Tree(tree.concepts | inner_concepts, tree.noise)


def _refine_cells(tree: Tree, fitter: TableFitter, monitor: Monitor) -> Tree:
    """Set each inner cell to its most probable value, given all other cells and the table's prior."""
    tree = fitter.fit(tree, _EM_ITERATIONS, sharpness=ROOT_ONLY_SHARPNESS)
    directions = tree.propagate_directions(fitter.directions)
    for sweep in range(_REFINEMENT_SWEEPS):
        messages, has_changed = fitter.compute_messages(tree), False
        for key in tree.get_topological_order()[:-1]:
            monitor.report_progress(sweep / _REFINEMENT_SWEEPS)
            concept = tree.concepts[key]
            outputs = _compute_cell_scores(concept, key, messages, fitter).argmax(-1)
            if key in directions:
                outputs = fit_isotonic_codes(
                    outputs, concept.mass, [directions.get(child, 0) for child in concept.inputs]
                )
            if (outputs != concept.table.argmax(-1)).any():
                tree.concepts[key], has_changed = _with_outputs(concept, outputs), True
                messages = fitter.compute_messages(tree)
        if not has_changed:
            break
        tree = fitter.fit(tree, _EM_ITERATIONS, sharpness=ROOT_ONLY_SHARPNESS)
    return tree


def _with_outputs(concept: SoftConcept, outputs: Codes) -> SoftConcept:
    return concept._replace(table=np.eye(concept.size, dtype=np.float32)[outputs])


def _estimate_class_distributions(tree: Tree, fitter: TableFitter) -> Floats:
    """Return the root's class frequencies, smoothed by the prior with the best leave-one-out log likelihood."""
    root, messages = tree.concepts[ROOT], fitter.compute_messages(tree)
    assert root.prior_mean is not None
    rows = fitter.rows._replace(y=fitter.rows.y[fitter.row_indices], weights=fitter.padded_weights)
    counts = rows.count_classes(_compute_cell_indices(root, messages, fitter), root.mass.size)
    prior = (counts.sum(0) + _CLASS_PRIOR_ROWS / rows.n_classes) / (counts.sum() + _CLASS_PRIOR_ROWS)
    table = root.table.reshape(-1, root.size) * (1 - tree.noise) + tree.noise / root.size
    # Distribute rows with a missing input according to the fitted table.
    missing_weights = np.maximum(root.mass.ravel() / (1 - tree.noise) - counts[:-1].sum(1), 0) * counts[-1].any()
    counts = counts[:-1] + table * missing_weights[:, None]
    totals, expected = counts.sum(1, keepdims=True), root.prior_mean.reshape(-1, root.size)
    # The fitted table includes the left-out row, so it is trusted only in cells with many rows.
    confidence = totals / (totals + _HALF_CONFIDENCE_ROWS)
    sharpened_table = confidence * np.eye(root.size)[table.argmax(1)] + (1 - confidence) * expected
    prior_means = expected, (expected + prior) / 2, (1 - tree.noise) * sharpened_table + tree.noise / root.size
    candidates = [(prior_mean, strength) for prior_mean in prior_means for strength in _PRIOR_STRENGTHS]
    loo_counts, loo_totals = np.maximum(counts - 1, 0), np.maximum(totals - 1, 0)
    scores = [
        (counts * np.log((loo_counts + strength * prior_mean) / (loo_totals + strength))).sum()
        - strength / _PRIOR_ROWS_PER_NAT
        for prior_mean, strength in candidates
    ]
    prior_mean, strength = candidates[int(np.argmax(scores))]
    probabilities = (counts + strength * prior_mean) / (totals + strength)
    # The counts ignore the uncertainty of the inner tables, which grows with the tree's cost per row.
    cost_per_row = max(0.0, tree.cost) / fitter.total_weight
    shrinkage = min(_MAX_SHRINKAGE, _SHRINKAGE_FACTOR * cost_per_row**_SHRINKAGE_POWER) if tree.get_features() else 0.0
    return np.asarray((1 - shrinkage) * probabilities + shrinkage * prior).reshape(root.table.shape)


def _compute_cell_scores(concept: SoftConcept, key: int, messages: Messages, fitter: TableFitter) -> Floats:
    """Return the unnormalized log posterior of each value in each cell of `concept`, shaped like its table."""
    assert concept.prior_mean is not None
    weights, cells = fitter.padded_weights, _compute_cell_indices(concept, messages, fitter) - MISSING
    log_likelihoods = np.log(messages.downward[key] / (weights + 1e-30) + 1e-9) * weights
    scores = np.column_stack(
        [np.bincount(cells, value_scores, concept.mass.size + 1)[1:] for value_scores in log_likelihoods]
    )
    return scores.reshape(concept.table.shape) + np.log(concept.prior_mean) + _CURRENT_VALUE_BONUS * concept.table


def _compute_cell_indices(concept: SoftConcept, messages: Messages, fitter: TableFitter) -> Codes:
    """Return each padded row's cell in `concept`, or MISSING if an input is missing or uncertain."""
    columns = [
        fitter.padded_codes[child] if child >= 0 else _to_certain_codes(messages.upward[child])
        for child in concept.inputs
    ]
    return combine_codes(columns, concept.mass.shape, len(fitter.row_indices))


def _to_certain_codes(probabilities: Floats) -> Codes:
    return np.where(probabilities.max(0) > _CERTAINTY_THRESHOLD, probabilities.argmax(0), MISSING).astype(CODE)
