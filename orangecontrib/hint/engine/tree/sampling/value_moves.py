"""Merge and split moves on the values of a concept, which single-cell Gibbs updates cannot make."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Ints
from ...runtime.monitor import Monitor
from .chain import GibbsChain

_N_TRIAL_DRAWS = 3  # samples of the concept and its parent before a proposal is evaluated
# Largest immediate loss increase of a merge: a fraction of the current loss, plus rows.
_RELATIVE_MERGE_TOLERANCE, _ABSOLUTE_MERGE_TOLERANCE = 0.5, 2.0
_SPLIT_QUANTILE_RANGE = 0.25, 0.75  # bounds on the fraction of a value's cells that stay below the new cut
# A concept is not shrunk below _TYPICAL_N_VALUES, since a small sample seldom shows all its values.
_TYPICAL_N_VALUES, _MAX_VALUES = 3, 6
# Loss reduction required for an extra value: in rows, and as a fraction of the loss. With less, it fits noise.
_MIN_SPLIT_GAIN, _MIN_RELATIVE_SPLIT_GAIN = 2.0, 0.15


class _ValueProposal(NamedTuple):
    outputs: Ints
    source_values: Ints  # for each new value, the old value whose rules it inherits in the parent


def try_merge_split(chain: GibbsChain, index: int, inverse_temperature: float) -> None:
    """Merge two adjacent values of concept `index` and split one value, in place, if that lowers the loss."""
    initial_state = best_state = chain.state
    best_loss, merge_proposal = chain.loss, _propose_merge(chain, index, inverse_temperature)
    for outputs, source_values in list(_iter_split_proposals(chain, index, merge_proposal)) if merge_proposal else ():
        chain.state = initial_state.copy()
        chain.set_table(index, outputs, source_values)
        chain.resample_with_parent(index, inverse_temperature, _N_TRIAL_DRAWS)
        if chain.loss < best_loss:
            best_state, best_loss = chain.state, chain.loss
    chain.state = best_state


def resize_concepts(chain: GibbsChain, inverse_temperature: float, monitor: Monitor) -> GibbsChain:
    """Return a chain in which values are split where that lowers the loss enough, and merged where that is free."""

    def build_candidate(index: int, proposal: _ValueProposal) -> GibbsChain:
        new_chain = chain.with_table(index, *proposal)
        new_chain.resample_with_parent(index, inverse_temperature, _N_TRIAL_DRAWS)
        return new_chain

    for index in range(chain.root_index):
        monitor.report_progress(index / chain.root_index)
        size, min_gain = chain.get_size(index), max(_MIN_SPLIT_GAIN, _MIN_RELATIVE_SPLIT_GAIN * chain.loss)
        if chain.loss >= min_gain and size < _MAX_VALUES:
            split_chains = [
                build_candidate(index, candidate)
                for candidate in _iter_split_proposals(
                    chain, index, _ValueProposal(chain.get_table(index), np.arange(size))
                )
            ]
            chain = min(
                (candidate for candidate in split_chains if candidate.loss <= chain.loss - min_gain),
                key=lambda candidate: candidate.loss,
                default=chain,
            )
        while chain.get_size(index) > _TYPICAL_N_VALUES and (
            merge_proposal := _propose_merge(chain, index, inverse_temperature)
        ):
            if (merged_chain := build_candidate(index, merge_proposal)).loss > chain.loss:
                break
            chain = merged_chain
    return chain


def _propose_merge(chain: GibbsChain, index: int, inverse_temperature: float) -> _ValueProposal | None:
    """Propose about the cheapest merge of two adjacent values of concept `index`, or None if none is acceptable."""
    size = chain.get_size(index)
    if size < 3 or not (chain.is_unconstrained[index] and chain.is_unconstrained[chain.get_parent_and_axis(index)[0]]):
        return None
    is_adjacent = np.eye(size, k=1) + np.eye(size, k=-1) > 0
    costs = np.where(
        is_adjacent,
        chain.compute_substitution_losses(index) + chain.rng.exponential(1 / inverse_temperature, (size, size)),
        np.inf,
    )
    if costs.min() > _RELATIVE_MERGE_TOLERANCE * chain.loss + _ABSOLUTE_MERGE_TOLERANCE:
        return None
    merged_value, target_value = divmod(int(costs.argmin()), size)
    table, source_values = chain.get_table(index), np.delete(np.arange(size), merged_value)
    return _ValueProposal(
        np.searchsorted(source_values, np.where(table == merged_value, target_value, table)), source_values
    )


def _iter_split_proposals(chain: GibbsChain, index: int, proposal: _ValueProposal) -> Iterator[_ValueProposal]:
    """Yield a split of each value of `proposal` that has several cells, at a random quantile of their totals."""
    (outputs, source_values), totals = proposal, chain.get_table(index, chain.state.totals)
    for value in np.flatnonzero(np.bincount(outputs.ravel()) > 1):
        cut = np.quantile(totals[outputs == value], chain.rng.uniform(*_SPLIT_QUANTILE_RANGE))
        is_incremented = (outputs > value) | ((outputs == value) & (totals > cut))
        yield _ValueProposal(outputs + is_incremented, np.insert(source_values, value, source_values[value]))
