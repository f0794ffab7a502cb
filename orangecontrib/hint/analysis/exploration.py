"""Interactive decomposition of an Orange table, for Partition Explorer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from Orange.data import Table

from ..conversion.numbers import build_numeric_domain
from ..conversion.tables import to_dataset
from ..engine.options import Options
from ..engine.runtime.monitor import NULL_MONITOR, Monitor
from ..learner import HINTLearner
from ..model import HINTModel

if TYPE_CHECKING:
    from ..engine.exploration.guide import GuideModel
    from ..engine.exploration.state import ExplorationState, RankedBoundSet


class Exploration(NamedTuple):
    """The decomposition after the accepted groups, and the ranked bound sets for the next step."""

    data: Table
    stage: ExplorationState
    skipped_groups: dict[str, str]  # the error message of each group that does not apply to `data`, by name
    ranking: list[RankedBoundSet]
    guides: dict[str, GuideModel]  # cached fits of the default method, by the `repr` of their fixed groups
    is_too_sparse: bool  # whether a paper method was requested and the data is too sparse for it

    def describe_merging(self) -> str:
        """Return text that explains how the columns of the partition matrix are merged."""
        if self.stage.m is None:
            text = "Columns get the same value only if they differ in no row."
        elif self.stage.relevance_order is None:
            text = "Columns are merged while the expected error does not rise."
        else:
            text = "The data is sparse: minimal error compares rows on the most relevant inputs alone."
        if any(candidate.benefit is None for candidate in self.ranking):
            text += " Few rows can be compared, so the default method suggests the first bound sets."
        return text

    def build_model(self, finish: bool, monitor: Monitor = NULL_MONITOR) -> HINTModel:
        """Return the accepted concepts under one root table, or with `finish`, under a fit of the default method."""
        if not finish:
            return HINTModel(self.stage.build_hierarchy(monitor), build_numeric_domain(self.data))
        top_concepts = [name for name in self.stage.inputs if name in self.stage.groups]
        accepted = (
            self.stage.build_hierarchy(monitor.create_submonitor(0, 0)).below(top_concepts) if top_concepts else None
        )
        return HINTLearner(start=accepted)(self.data, monitor=monitor)


def run_exploration(
    data: Table,
    groups: Sequence[tuple[str, Sequence[str]]],
    options: Options,
    monitor: Monitor = NULL_MONITOR,
    previous: Exploration | None = None,
) -> Exploration:
    """Apply a decomposition step for each (name, inputs) of `groups`, and rank the bound sets of the remaining inputs.

    `previous`, an exploration of the same table object, supplies cached guide models. It does not change the result.
    """
    from ..engine.exploration.guide import GuideModel  # widget discovery must not load Numba
    from ..engine.exploration.sparse import is_sparse, needs_guide
    from ..engine.exploration.state import ExplorationState, replay_groups

    dataset, guide = to_dataset(data, classification_method="Partition Explorer"), None
    cached_guides = previous.guides if previous and previous.data is data else {}
    guides = dict[str, GuideModel]()

    def get_guide(fixed_groups: Mapping[str, Sequence[str]], submonitor: Monitor) -> GuideModel:
        guides[repr(fixed_groups)] = cached_guides.get(repr(fixed_groups)) or GuideModel.from_dataset(
            dataset, fixed_groups, submonitor
        )
        return guides[repr(fixed_groups)]

    initial_stage = ExplorationState.from_dataset(dataset, options, monitor.create_submonitor(0, 0.1))
    if options.method == "auto" and needs_guide(initial_stage.function):
        guide = get_guide({}, monitor.create_submonitor(0.1, 0.4))
    stage, skipped_groups = replay_groups(
        replace(initial_stage, guide=guide), groups, get_guide, monitor.create_submonitor(0.4, 0.8)
    )
    is_too_sparse = options.method != "auto" and is_sparse(stage.function)
    return Exploration(
        data,
        stage,
        skipped_groups,
        stage.rank_bound_sets(options, monitor.create_submonitor(0.8, 1)),
        guides,
        is_too_sparse,
    )
