"""Fitting of sums to a fully or partly given structure, whose concepts have values in increasing order."""

import numpy as np

from ...inputs.main_effects import fit_main_effects
from ...runtime.arrays import Floats
from ...runtime.monitor import Monitor
from ..objective.structure import ROOT, Groups, Tree
from .fitter import SumFitter
from .likelihood import LOG_NOISE, SCALARS
from .residual_statistics import ResidualStatistics
from .step_functions import fit_step_function
from .structure import ROOT_NODE, SumTree
from .to_tables import compute_soft_table

_N_FITS = 6  # random restarts; more are likelier to include a good fit, and take longer
_N_SWEEPS, _MIN_GAIN = 2, 2.0  # sweeps of cut refitting over the concepts, and the nats required to accept new cuts
_CUT_REFIT_BUDGET = 3e8  # nanoseconds of cut refitting per fit, which is quadratic in the number of concepts
_WARM_START_RATE_FACTOR = 0.4  # factor on the learning rate; the initial guess is close, and long steps would lose it
# Standard deviations of a log weight, and of a cut in gaps between cuts. More diversifies the restarts.
_WEIGHT_JITTER = _CUT_JITTER = 0.35
_INITIAL_SMOOTHING = 3.0  # factor for `SumTree.smooth_cuts`


def fit_skeleton(skeleton: Tree, fitter: SumFitter, monitor: Monitor) -> list[Tree]:
    """Fit sums to `skeleton` _N_FITS times, and return them as table trees, best first. Only table shapes are read."""
    rng, fits = np.random.default_rng(0), []
    effects = fit_main_effects(fitter.rows, np.arange(float(fitter.rows.n_classes))).effects
    for fit_index in range(_N_FITS):
        monitor.report_progress(fit_index / _N_FITS)
        tree, nodes = _build_equal_weight_tree(skeleton, fitter, effects, rng)
        tree, work_limit = fitter.fit(tree, rate_factor=_WARM_START_RATE_FACTOR), fitter.work + _CUT_REFIT_BUDGET
        for _ in range(_N_SWEEPS):
            statistics = ResidualStatistics(tree, fitter)
            for concept in rng.permutation(tree.get_inner_concepts()).tolist():
                if fitter.work < work_limit and (
                    candidate := statistics.refit_cuts(tree.copy(), concept, tree.get_size(concept), rng)
                ):
                    candidate = fitter.fit(candidate, tree.score)
                    if candidate.score > tree.score + _MIN_GAIN:
                        tree, statistics = candidate, ResidualStatistics(candidate, fitter)
        fits.append(tree)
    fits.sort(key=lambda tree: -np.nan_to_num(tree.score, nan=-np.inf))
    concepts = skeleton.concepts
    return [
        Tree({key: concepts[key]._replace(table=compute_soft_table(fit, node)) for key, node in nodes.items()})
        for fit in fits
    ]


def fit_grouped_tree(fitter: SumFitter, groups: Groups, seed: int) -> SumTree | None:
    """Fit a flat sum plus a concept for each of `groups`. Return None if a group cannot be fitted."""
    tree = fitter.fit_flat_tree(
        required_features=[
            feature_or_name
            for members in groups.values()
            for feature_or_name in members
            if isinstance(feature_or_name, int)
        ]
    )
    nodes: dict[int | str | None, int] = {feature: node for node, feature in tree.features.items()}
    rng = np.random.default_rng(seed)
    for name, members in groups.items():
        if tree.is_full or not np.isfinite(tree.score):
            return None
        activations, inputs = fitter.compute_activations(tree), [nodes[member] for member in members]
        totals = activations.points[inputs].sum(0)
        if not (
            step_function := fit_step_function(
                totals, totals, activations.gradients[ROOT_NODE], activations.hessians[ROOT_NODE], rng
            )
        ):
            return None
        nodes[name] = tree.add_concept(inputs, *step_function)
        tree.names[nodes[name]] = name
        tree = fitter.fit(tree)
    return tree


def _build_equal_weight_tree(
    skeleton: Tree, fitter: SumFitter, effects: list[Floats], rng: np.random.Generator
) -> tuple[SumTree, dict[int, int]]:
    """Return a sum tree for `skeleton` whose inputs have about equal weight, and the node of each concept key.

    `effects` orders the values of each feature that has no monotonic constraint.
    """
    tree, nodes = fitter.create_empty_tree(tuple(range(fitter.rows.n_classes)), 1.0), {ROOT: ROOT_NODE}

    def sample_linear_weights(size: int) -> Floats:
        return (np.arange(size) - (size - 1) / 2) / size * rng.lognormal(0, _WEIGHT_JITTER)

    for key in skeleton.get_topological_order()[::-1]:
        concept, node = skeleton.concepts[key], nodes[key]
        for child, size in zip(concept.inputs, concept.mass.shape, strict=True):
            if child < 0:
                nodes[child] = tree.add_empty_concept(node, sample_linear_weights(size))
            else:
                order = np.arange(size) * fitter.directions[child] if child in fitter.directions else effects[child]
                fitter.add_feature(tree, node, child, sample_linear_weights(size)[order.argsort().argsort()])
        gap = np.sqrt(
            sum(tree.get_weights(child).var() for child in tree.children[node]) / np.arange(concept.size).var()
        )
        positions = np.arange(concept.size - 1) - (concept.size - 2) / 2
        tree.get_cuts(node)[:] = gap * np.sort(rng.normal(positions, _CUT_JITTER))
        tree.parameters[node, SCALARS, LOG_NOISE] = -np.inf
        tree.smooth_cuts(node, _INITIAL_SMOOTHING)
    return tree, nodes
