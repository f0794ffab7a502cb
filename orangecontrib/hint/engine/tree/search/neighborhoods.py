"""Implementations of `Neighborhood` for trees of tables and trees of sums."""

from collections.abc import Callable, Mapping

import numpy as np

from ..fitting.fitter import DEFAULT_SMOOTHING, TableFitter
from ..objective.structure import Tree
from ..sums.fitter import SumFitter
from ..sums.moves import SumProposer
from ..sums.structure import SumTree
from .local_search import MAX_PARALLEL_TRIALS, LocalSearch, Proposal
from .moves import DEFAULT_MOVE_WEIGHTS, MoveProposer

#: Builds a tree to restart from, given the best tree so far.
type RestartStrategy = Callable[[TableFitter, Tree, np.random.Generator], Tree]

FULL_FIT_ITERATIONS, _TRIAL_FIT_ITERATIONS = 20, 12  # maximum EM iterations
_SHARPNESS = 0.3  # during the search: with less, soft cells fit rows that the rounded tables misclassify
# The search stops at an exact tree: its loss is below this many nats plus this many per row,
# and it has more than this many rows per nat of description length.
_EXACT_LOSS, _EXACT_LOSS_PER_ROW, _EXACT_ROWS_PER_NAT = 4, 0.002, 5


class TableNeighborhood:
    def __init__(
        self,
        fitter: TableFitter,
        search: LocalSearch[Tree],
        restart_strategy: RestartStrategy | None,
        move_weights: Mapping[str, float] = DEFAULT_MOVE_WEIGHTS,
    ) -> None:
        """If `restart_strategy` is None, the search stops at its first local optimum."""
        self.fitter, self._search = fitter.copy_for_worker(), search
        self._restart_strategy, self._move_weights = restart_strategy, move_weights
        self._proposer = self._create_proposer()

    def refit_tree(self, tree: Tree) -> Tree:
        return self.fitter.fit(tree, FULL_FIT_ITERATIONS, sharpness=_SHARPNESS)

    def propose_move(self, tree: Tree) -> Proposal[Tree] | None:
        candidate = self._proposer.propose_move(tree)
        return (candidate, lambda _: self._proposer.record_accepted_move()) if candidate else None

    def evaluate_candidate(self, tree: Tree, min_score: float, slot: int) -> tuple[Tree, float]:
        fitter = self.fitter.copy_for_worker()
        return fitter.fit(tree, _TRIAL_FIT_ITERATIONS, min_score, DEFAULT_SMOOTHING, _SHARPNESS), fitter.work

    def build_restart_tree(self, best: Tree) -> Tree | None:
        if self._restart_strategy is None or is_exact(best, self.fitter):
            return None
        self._proposer = self._create_proposer()
        initial_tree = self._restart_strategy(self.fitter, best, self._search.rng)
        return self.fitter.fit(initial_tree, FULL_FIT_ITERATIONS, smoothing=DEFAULT_SMOOTHING, sharpness=_SHARPNESS)

    def _create_proposer(self) -> MoveProposer:
        # Keep constrained inputs: the user says they matter, and a weak one helps only once the structure is right.
        protected_features = self.fitter.directions if self._restart_strategy else ()
        return MoveProposer(
            self.fitter, self._search.rng, self._search.try_register_move, protected_features, self._move_weights
        )


class SumNeighborhood:
    def __init__(self, fitter: SumFitter, search: LocalSearch[SumTree]) -> None:
        self.fitter = fitter.copy_for_worker()
        self._slot_fitters = [fitter.copy_for_worker() for _ in range(MAX_PARALLEL_TRIALS)]
        self._proposer = SumProposer(self.fitter, search.rng, search.try_register_move)

    def refit_tree(self, tree: SumTree) -> SumTree:
        return tree  # the rows are the same in every round

    def propose_move(self, tree: SumTree) -> Proposal[SumTree] | None:
        return self._proposer.propose_move(tree)

    def evaluate_candidate(self, tree: SumTree, min_score: float, slot: int) -> tuple[SumTree, float]:
        fitter = self._slot_fitters[slot]
        fitter.work = 0.0
        return fitter.fit(tree, min_score), fitter.work

    def build_restart_tree(self, best: SumTree) -> SumTree | None:
        pruned_tree = self.fitter.fit(self._proposer.remove_random_concepts(best))
        return pruned_tree if np.isfinite(pruned_tree.score) else None

    def split_wide_sums(self, tree: SumTree, max_cells: int) -> SumTree | None:
        """Split sums of over two inputs until each fits in `max_cells` table cells. Return None if that fails."""
        for _ in range(tree.n_edges + 1):
            wide_keys = [
                key
                for key, children in tree.children.items()
                if len(children) > 2 and tree.count_cells(key) > max_cells
            ]
            if not np.isfinite(tree.score):
                break
            if not wide_keys:
                return tree
            if split_tree := self._proposer.split_concept(
                tree.copy(), wide_keys[0], self.fitter.compute_activations(tree)
            ):
                tree = self.fitter.fit(split_tree, max_extra_stages=1)
        return None


def is_exact(tree: Tree, fitter: TableFitter) -> bool:
    """Return True if `tree` has a negligible loss, on many more rows than its description length in nats."""
    has_negligible_loss = -tree.log_likelihood < _EXACT_LOSS + _EXACT_LOSS_PER_ROW * fitter.total_weight
    return has_negligible_loss and fitter.total_weight > _EXACT_ROWS_PER_NAT * tree.description_length
