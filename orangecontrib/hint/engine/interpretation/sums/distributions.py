"""Training distributions of numeric nodes and term points, reconstructed from stored quantiles and support."""

from functools import lru_cache

import numpy as np

from ...data.feature import Feature
from ...model.hierarchy import Concept, Hierarchy
from ...model.sums import Term
from ...runtime.arrays import Floats
from ..scales import Node

_N_CURVE_SAMPLES = 100  # one sample per percentile


def get_quantiles(node: Node) -> Floats:
    """Return the finite stored quantiles of `node`; empty if it has none."""
    quantiles = np.array(node.quantiles if isinstance(node, Feature) else node.sum.quantiles, float)
    return quantiles[np.isfinite(quantiles)]


def interpolate_quantiles(node: Node, levels: Floats) -> Floats:
    """Evaluate the quantile function of `node` at `levels` in [0, 1], using its cuts if it has no quantiles."""
    quantiles = get_quantiles(node)
    if not len(quantiles):
        quantiles = np.array((isinstance(node, Feature) and node.cuts) or [0.0])
    return np.asarray(np.interp(levels, np.linspace(0, 1, len(quantiles)), quantiles))


def round_to_scale(node: Node, numbers: Floats) -> Floats:
    """Round `numbers` to the second significant digit of the interquartile range of `node`."""
    interquartile_range = float(np.ptp(interpolate_quantiles(node, np.array([0.25, 0.75]))))
    return numbers.round(1 - int(np.floor(np.log10(interquartile_range)))) if interquartile_range else numbers


def compute_term_deviations(hierarchy: Hierarchy, concept: Concept) -> Floats:
    """Return the standard deviation of each term's points, treating the terms of a subtotal as independent."""
    pairs = zip(concept.inputs, concept.sum.terms, strict=True)
    return np.array([compute_term_deviation(hierarchy, hierarchy[name], term) for name, term in pairs])


def sort_inputs_by_deviation(hierarchy: Hierarchy, concept: Concept) -> list[int]:
    """Return the input indices by decreasing term deviation, or in listed order for a table or an index."""
    if concept.kind == "table" or concept.sum.is_index:
        return list(range(len(concept.inputs)))
    return list(np.argsort(-compute_term_deviations(hierarchy, concept), kind="stable").tolist())


def compute_term_deviation(hierarchy: Hierarchy, node: Node, term: Term) -> float:
    if term.form == "subtotal":
        assert isinstance(node, Concept)
        return float(np.linalg.norm(compute_term_deviations(hierarchy, node)))
    return _compute_points_deviation(node, term)


@lru_cache(maxsize=4096)  # the viewer sorts the same terms on every click
def _compute_points_deviation(node: Node, term: Term) -> float:
    points, weights = term.points, term.support + 1e-300
    if term.knots is not None and len(get_quantiles(node)):
        n_knots = len(term.knots)
        samples = interpolate_quantiles(node, (np.arange(_N_CURVE_SAMPLES) + 0.5) / _N_CURVE_SAMPLES)
        points = np.vstack([term.interpolate_points(samples), points[n_knots:]])
        weights = np.r_[np.full(_N_CURVE_SAMPLES, weights[:n_knots].sum() / _N_CURVE_SAMPLES), weights[n_knots:]]
    return float(np.sqrt(np.average((points - np.average(points, 0, weights)) ** 2, 0, weights).mean()))
