"""Annealing of several Gibbs chains, and distillation of their samples into one consensus tree."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.monitor import Monitor
from ...runtime.workers import run_tasks
from ..objective.structure import Tree
from .chain import GibbsChain
from .value_moves import try_merge_split

# Annealing length. More leaves fewer misclassified rows in a large tree, and takes longer.
_MIN_STAGES, _SWEEPS_PER_STAGE = 8, 12
# A large tree needs more stages. They continue while the last two lowered the loss by this fraction plus these rows.
_MAX_STAGES, _RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 24, 0.05, 3.0
# Inverse temperatures are in nats per misclassified row. The initial one decays as a power of the row count beyond
# _REFERENCE_ROWS. A lower one forgets the initial tables, and a higher one stays close to them.
_INITIAL_INVERSE_TEMPERATURE, _REFERENCE_ROWS, _ROW_COUNT_EXPONENT, _MAX_INVERSE_TEMPERATURE = 1.5, 150, 0.6, 6.0
_MAX_ERROR_RATE = 0.4  # cap on the estimated error rate, so that the rows stay informative
# How far a chain's loss may exceed the best chain's: in rows, and as a fraction of the best loss.
_ABSOLUTE_LOSS_GAP, _RELATIVE_LOSS_GAP = 1.5, 0.2
_N_DRAWS, _THINNING = 10, 4  # samples per chain, and sweeps between samples
_N_SYNTHETIC_ROWS = 4000  # drawn from the feature marginals, for the samples to vote on
_TRAINING_ROW_WEIGHT = 3  # weight of a training row relative to a synthetic one
_VOTE_INVERSE_TEMPERATURES, _VOTE_SWEEPS = (1.0, 20.0), 20  # initial and final value, and sweeps, in distillation


class Consensus(NamedTuple):
    tree: Tree
    disagreement: float  # mean fraction of the samples that disagree with the majority vote


def sample_consensus(chains: Sequence[GibbsChain], n_jobs: int | None, monitor: Monitor) -> Consensus:
    """Anneal and sample `chains`, and return the deterministic tree closest to the majority vote of the samples.

    The chains must share their rows, but may have different structures. A chain that lags behind is replaced by a copy
    of the best one during annealing, or excluded from the vote.
    """
    chains, rows = sorted(chains, key=lambda chain: chain.loss), chains[0].rows
    inverse_temperature = (
        _INITIAL_INVERSE_TEMPERATURE * min(1.0, _REFERENCE_ROWS / rows.weights.sum()) ** _ROW_COUNT_EXPONENT
    )
    losses: list[float] = []
    for stage in range(_MAX_STAGES):
        losses.append(chains[0].loss)
        if monitor.is_stop_requested() or (
            stage >= _MIN_STAGES and losses[-1] > (1 - _RELATIVE_TOLERANCE) * losses[-3] - _ABSOLUTE_TOLERANCE
        ):
            break
        target = estimate_inverse_temperature(chains[0])
        schedule = np.geomspace(
            min(inverse_temperature, target), target, max(_MIN_STAGES - stage, 1) * _SWEEPS_PER_STAGE
        )[:_SWEEPS_PER_STAGE]
        submonitor = monitor.create_submonitor(
            *(min(boundary, _MIN_STAGES) / (_MIN_STAGES + 2) for boundary in (stage, stage + 1))
        )
        inverse_temperature = schedule[-1]
        run_tasks([partial(_anneal_chain, chain, schedule) for chain in chains], submonitor, n_jobs)
        chains.sort(key=lambda chain: chain.loss)
        if (
            stage
            and chains[-1].loss
            > (1 + _RELATIVE_LOSS_GAP) * chains[0].loss
            + _ABSOLUTE_LOSS_GAP * _MAX_INVERSE_TEMPERATURE / inverse_temperature
        ):
            chains[-1] = chains[0].copy_with_rows(rows)
    submonitor = monitor.create_submonitor(_MIN_STAGES / (_MIN_STAGES + 2), 1)
    runs = run_tasks([partial(_draw_samples, chain, inverse_temperature) for chain in chains], submonitor, n_jobs)
    min_loss = min(loss for loss, _ in runs)
    ensemble = [
        (chain, draws)
        for chain, (loss, draws) in zip(chains, runs, strict=True)
        if loss <= (1 + _RELATIVE_LOSS_GAP) * min_loss + _ABSOLUTE_LOSS_GAP
    ]
    return _distill_ensemble(ensemble, n_jobs, monitor.create_submonitor(1, 1))


def _distill_ensemble(ensemble: list[tuple[GibbsChain, Ints]], n_jobs: int | None, monitor: Monitor) -> Consensus:
    """Fit a copy of each chain to the majority vote on training and synthetic rows, and return the best fit."""
    rows, rng = ensemble[0][0].rows, ensemble[0][0].rng
    x = np.hstack([rows.x, [rng.choice(codes, _N_SYNTHETIC_ROWS) for codes in rows.x]])
    predictions = np.array([chain.predict_classes(outputs, x) for chain, draws in ensemble for outputs in draws])
    votes = np.array([(predictions == label).mean(0) for label in range(rows.n_classes)])
    runner_up_vote, top_vote = np.sort(votes, 0)[-2:]
    weights = (top_vote - runner_up_vote) * np.where(np.arange(x.shape[1]) < len(rows.y), _TRAINING_ROW_WEIGHT, 1)
    distillation_rows = rows._replace(x=x, y=votes.argmax(0), weights=weights)
    students = [chain.copy_with_rows(distillation_rows) for chain, _ in ensemble]
    run_tasks([partial(_fit_student, student) for student in students], monitor, n_jobs)
    best_student = min(students, key=lambda student: student.loss)
    return Consensus(best_student.to_tree(), 1 - top_vote.mean())


def _fit_student(chain: GibbsChain, monitor: Monitor) -> None:
    chain.run_sweeps(np.geomspace(*_VOTE_INVERSE_TEMPERATURES, _VOTE_SWEEPS))


def estimate_inverse_temperature(chain: GibbsChain) -> float:
    """Return the log odds of the correct class against one wrong class, if `chain.loss` is all label noise."""
    error_rate = min((chain.loss + 0.5) / (chain.rows.weights.sum() + 1), _MAX_ERROR_RATE)
    return min(_MAX_INVERSE_TEMPERATURE, math.log((1 - error_rate) / error_rate * (chain.rows.n_classes - 1)))


def _anneal_chain(chain: GibbsChain, schedule: Floats, monitor: Monitor) -> None:
    """Run a sweep at each inverse temperature in `schedule`, then try a merge-split move on each inner concept."""
    chain.run_sweeps(schedule)
    for index in range(chain.root_index):
        monitor.report_progress(index / chain.root_index)
        if chain.loss:
            try_merge_split(chain, index, schedule[-1])


def _draw_samples(chain: GibbsChain, inverse_temperature: float, monitor: Monitor) -> tuple[float, Ints]:
    """Return the mean loss and the sampled outputs, of shape (draws, total cells)."""
    draws, losses = [], []
    for draw_index in range(_N_DRAWS):
        monitor.report_progress(draw_index / _N_DRAWS)
        chain.run_sweeps([inverse_temperature] * _THINNING)
        draws.append(chain.state.outputs.copy())
        losses.append(chain.loss)
    return float(np.mean(losses)), np.array(draws)
