"""Deciding which of many proposed terms the data supports, without fitting each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Ints, compute_offsets
from ..regression import Block, Regression

_VARIANCE_FACTORS = np.array(
    [0.003, 0.03, 0.2, 1.0, 5.0]
)  # on a block's first guess; the one with most evidence is taken


class Proposal(NamedTuple):
    block: Block
    price: float  # nats of evidence that it needs, mostly for having been picked from many
    rivals: Sequence[Block] = ()  # simpler terms that come with it, and whose gain is not counted as its own
    claim: frozenset[int] = frozenset()  # the columns that it says act together
    claim_price: float = 0.0  # more nats, unless that claim has been made already


def select(model: Regression, proposals: Sequence[Proposal], claims: set[frozenset[int]]) -> list[Proposal]:
    """Those that pay their price, each given the model and those taken before it. Their claims are added to `claims`.

    It is a score test: the model is free to adjust to a proposal, as far as one Newton step goes.
    """
    if not proposals:
        return []
    blocks = [block for proposal in proposals for block in (proposal.block, *proposal.rivals)]
    starts = compute_offsets([len(block.columns) for block in blocks])
    places = {block: np.arange(start, end) for block, start, end in zip(blocks, starts, starts[1:], strict=False)}
    columns = np.concatenate([block.columns for block in blocks])
    slopes, informations = model.project(model.gradient, columns), model.grams(columns)
    # Where the errors are larger than the model expects, as on a few outliers, they are weaker evidence.
    expected, found = model.project(np.array([model.curvature.sum(0), model.squared_errors]), columns**2)
    for information, curvature, covariance in zip(informations, model.curvature, model.covariances, strict=True):
        shared = model.project(columns * curvature.astype(np.float32), model.design)
        information += np.diag(1e-4 * information.diagonal()) - shared @ covariance @ shared.T

    def surplus(proposal: Proposal) -> float:
        own = places[proposal.block]
        both = np.concatenate([own, *map(places.__getitem__, proposal.rivals)])
        slope, information = slopes[:, both], informations[:, both[:, None], both]
        _absorb(slope, information, np.arange(len(own), len(both)), _variances(proposal.rivals))
        sizes, axes = np.linalg.eigh(information[:, : len(own), : len(own)])
        squares = np.einsum("sm,smk->sk", slope[:, : len(own)], axes) ** 2
        variances = proposal.block.first_variance * _VARIANCE_FACTORS[:, None, None]
        sizes, trust = np.maximum(sizes, 0), min(1.0, expected[own].sum() / (found[own].sum() + 1e-30))
        gains = (
            trust * squares / (sizes + 1 / variances) - model.loss.free_score_fraction * np.log1p(sizes * variances)
        ).sum((1, 2))
        proposal.block.variance = float(variances.flat[gains.argmax()])
        return float(gains.max()) / 2 - proposal.price - proposal.claim_price * (proposal.claim not in claims)

    taken = []
    left = [(surplus(proposal), place) for place, proposal in enumerate(proposals)]
    while left := sorted(entry for entry in left if entry[0] > 0):
        proposal = proposals[place := left.pop()[1]]
        if (now := surplus(proposal)) < max(left[-1][0] if left else 0, 1e-9):
            left.append((now, place))
            continue
        added = [proposal.block, *proposal.rivals]
        _absorb(slopes, informations, np.concatenate([places[block] for block in added]), _variances(added))
        taken.append(proposal)
        claims.add(proposal.claim)
        if proposal.block.kind == "index":  # two formulas over the same numbers would only blur each other
            is_twin = [other.block.kind == "index" and other.claim == proposal.claim for other in proposals]
            left = [entry for entry in left if not is_twin[entry[1]]]
    return taken


def _variances(blocks: Sequence[Block]) -> Floats:
    return (
        np.repeat([block.variance for block in blocks], [len(block.columns) for block in blocks])
        if blocks
        else np.empty(0)
    )


def _absorb(slopes: Floats, informations: Floats, places: Ints, variances: Floats) -> None:
    """What is left for the other columns once those at `places` are in the model."""
    if len(places):
        shared = informations[:, places]
        gains = np.linalg.solve(shared[:, :, places] + np.diag(1 / variances), shared)
        slopes -= np.einsum("sm,smp->sp", slopes[:, places], gains)
        informations -= shared.transpose(0, 2, 1) @ gains
