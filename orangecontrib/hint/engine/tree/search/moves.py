"""Local search moves for a tree of tables."""

import math
import random
from collections.abc import Callable, Collection, Hashable, Mapping
from itertools import accumulate

import numpy as np

from ..fitting import edits
from ..fitting.fitter import DEFAULT_SMOOTHING, TableFitter
from ..objective.structure import ROOT, Tree
from .candidate_pairs import Pairing, rank_pairings

# Larger tables are more expressive, but slow down every pass over the rows.
MAX_VALUES = 16  # per concept
_MAX_CELLS, _MAX_INDEXED_CELLS = 300, 1024
_INTERMEDIATE_SIZE_FACTOR = 3  # multiplies the size limit for a temporary table within a move
_MAX_JOINED_CELLS = 10_000  # limit on the product of two tables' sizes for merging them

# Relative proposal frequencies, roughly proportional to each move's success rate per unit of work.
DEFAULT_MOVE_WEIGHTS = {
    "pair": 10,
    "shift": 2,
    "drop": 1.5,
    "dissolve": 1,
    "group": 2,
    "regroup": 1,
    "rebuild": 2,
    "add_value": 2,
    "remove_value": 2,
    "perturb": 0.3,
}
_COPY_PROBABILITY = 0.15  # that a pairing also keeps the feature in its old table: higher finds more shared inputs
_NEW_CONCEPT_PROBABILITY = 0.5  # that a pairing creates a concept of the two inputs instead of widening the table
_PARENT_VALUE_PROBABILITY = 0.7  # that a new value is also added one level up: higher helps deep trees
_PAIR_VALUE_COUNT = 3  # values of a new concept over a feature pair; one more is added half of the time
_SPLIT_VALUE_COUNTS = (2, 3, 3, 3, 4, 4, 5)  # the value count of a split-off concept is drawn from these
_N_SAMPLED_SPLITS, _N_SPLIT_CANDIDATES = 4, 2  # splits sampled, and best ones considered: more are slower
_SPLIT_SIZE_WEIGHT = 0.5  # weight of a split's description length against its loss
_DROP_JITTER, _N_DROP_CANDIDATES = 0.7, 3  # standard deviation of the log removal loss; lowest-loss inputs considered
_PERTURBATION_CONCENTRATION = 2.0  # of the Dirichlet noise mixed into the cells: lower perturbs more
# Measured in pair proposals. A ranking is expensive to compute, but becomes stale as the tree changes.
_MAX_RANKING_AGE, _RANKING_AGE_PER_CHANGE = 15, 3
_PROPOSAL_WORK, _DROP_WORK, _SPLIT_WORK = 80_000, 20_000, 150_000  # measured nanoseconds


class MoveProposer:
    """Proposes random changes to a fitted tree. Each move edits a copy, or returns None if it does not apply."""

    def __init__(
        self,
        fitter: TableFitter,
        rng: np.random.Generator,
        try_register_move: Callable[[Hashable], bool],
        protected_features: Collection[int],
        move_weights: Mapping[str, float],
    ) -> None:
        """`try_register_move` returns False for a tabu move, and otherwise makes it tabu.

        The drop move never removes the last use of one of `protected_features`.
        """
        self._protected_features = protected_features
        self._fitter, self._rng, self._try_register_move = fitter, rng, try_register_move
        self._random = random.Random(int(rng.integers(2**63)))  # much faster than NumPy's for single draws
        self._pairings: list[Pairing] = []
        self._ranking_age = 0
        self._moves = [getattr(self, f"_propose_{move}") for move in move_weights]
        self._cumulative_weights = list(accumulate(move_weights.values()))

    def propose_move(self, tree: Tree) -> Tree | None:
        """Return a modified copy of `tree`, or None if the move fails, exceeds a size limit or changes a user group."""
        self._fitter.work += _PROPOSAL_WORK
        candidate = self._random.choices(self._moves, cum_weights=self._cumulative_weights)[0](tree.copy())
        return (
            candidate
            if candidate and self._is_within_size_limit(candidate) and candidate.get_groups() == tree.get_groups()
            else None
        )

    def record_accepted_move(self) -> None:
        self._ranking_age += _RANKING_AGE_PER_CHANGE

    def _propose_pair(self, tree: Tree) -> Tree | None:
        """Apply the best-ranked pairing that is still valid and not tabu."""
        self._ranking_age += 1
        if self._ranking_age > _MAX_RANKING_AGE or not self._pairings:
            self._pairings, self._ranking_age = rank_pairings(tree, self._fitter, self._rng), 0
        while self._pairings:
            key, existing_input, new_input = self._pairings.pop()
            if (
                key not in tree.concepts
                or existing_input not in tree.concepts[key].inputs
                or new_input in tree.concepts[key].inputs
            ):
                continue
            if new_input < 0 and (new_input not in tree.concepts or key in tree.get_topological_order(new_input)):
                continue
            sources = [source for source, child in tree.iter_edges() if child == new_input]
            source = (
                self._random.choice(sources)
                if sources and (new_input < 0 or self._random.random() > _COPY_PROBABILITY)
                else None
            )
            partner = existing_input if self._random.random() < _NEW_CONCEPT_PROBABILITY else None
            if self._try_register_move(
                (
                    "pair",
                    tree.hash_structure(key if partner is None else existing_input),
                    partner is None,
                    tree.hash_structure(new_input),
                    source is None,
                )
            ):
                return self._move_input(tree, new_input, source, key, partner)
        return None

    def _propose_shift(self, tree: Tree) -> Tree | None:
        """Move an input of a concept to that concept's parent, sibling or child."""
        if not (edges := list(tree.iter_edges())):
            return None
        source, new_input = self._random.choice(edges)
        destinations = [*tree.concepts[source].inputs]
        if source != ROOT:
            destinations += [tree.get_parent(source), *tree.concepts[tree.get_parent(source)].inputs]
        destinations = [
            key for key in destinations if key < 0 and key != new_input and new_input not in tree.concepts[key].inputs
        ]
        if not destinations:
            return None
        key = self._random.choice(destinations)
        is_new = self._try_register_move(
            ("pair", tree.hash_structure(key), True, tree.hash_structure(new_input), False)
        )
        return self._move_input(tree, new_input, source, key, None) if is_new else None

    def _move_input(self, tree: Tree, new_input: int, source: int | None, key: int, partner: int | None) -> Tree | None:
        """Attach `new_input` to concept `key`, and detach it from `source` unless that is None.

        If `partner` is given, the two inputs are grouped in a new concept below `key`.
        """
        if source is not None:
            edits.detach_input(tree, source, new_input)
        edits.attach_input(tree, key, new_input, self._get_value_count(tree, new_input))
        if source is not None and source != partner:
            _dissolve_if_single_input(tree, source)
        if tree.concepts[ROOT].inputs == (key,):
            edits.dissolve_concept(tree, key)
            key = ROOT
        if partner is None or len(tree.concepts[key].inputs) < 3:
            return tree
        if not self._is_within_size_limit(tree, _INTERMEDIATE_SIZE_FACTOR):
            return None
        tree = self._fitter.fit(tree, 1, smoothing=DEFAULT_SMOOTHING)
        size = (_PAIR_VALUE_COUNT if partner >= 0 else tree.concepts[partner].size) + self._random.randrange(2)
        edits.group_inputs(tree, key, [partner, new_input], min(size, MAX_VALUES), self._rng)
        if source == partner:
            _dissolve_if_single_input(tree, partner)
        return tree

    def _propose_drop(self, tree: Tree) -> Tree | None:
        """Remove one of the feature inputs with the lowest removal loss."""
        protected_features = {
            feature for feature in self._protected_features if tree.get_features().count(feature) == 1
        }
        edges = [(key, child) for key, child in tree.iter_edges() if child >= 0 and child not in protected_features]
        edges.sort(
            key=lambda edge: (
                edits.compute_input_removal_loss(tree.concepts[edge[0]], edge[1])
                * self._random.lognormvariate(0, _DROP_JITTER)
            )
        )
        self._fitter.work += _DROP_WORK * len(edges)
        for key, child in edges[:_N_DROP_CANDIDATES]:
            if self._try_register_move(("drop", tree.hash_structure(key), child)):
                edits.detach_input(tree, key, child)
                _dissolve_if_single_input(tree, key)
                return tree
        return None

    def _propose_dissolve(self, tree: Tree) -> Tree | None:
        key = self._pick_dissolvable_concept(tree)
        if key is None or not self._try_register_move(
            ("dissolve", tree.hash_structure(key), tree.hash_structure(tree.get_parent(key)))
        ):
            return None
        edits.dissolve_concept(tree, key)
        return tree

    def _propose_group(self, tree: Tree) -> Tree | None:
        keys = [key for key, concept in tree.concepts.items() for _ in range(max(0, len(concept.inputs) - 2) ** 2)]
        return self._sample_split(tree, self._random.choice(keys), ()) if keys else None

    def _propose_regroup(self, tree: Tree) -> Tree | None:
        """Dissolve a concept into its parent, and split the result on a different bound set."""
        if (key := self._pick_dissolvable_concept(tree)) is None:
            return None
        parent, old_bound_set = tree.get_parent(key), tree.concepts[key].inputs
        edits.dissolve_concept(tree, key)
        if len(tree.concepts[parent].inputs) < 3 or not self._is_within_size_limit(tree, _INTERMEDIATE_SIZE_FACTOR):
            return None
        return self._sample_split(self._fitter.fit(tree, 1, smoothing=DEFAULT_SMOOTHING), parent, old_bound_set)

    def _propose_rebuild(self, tree: Tree) -> Tree | None:
        """Dissolve a concept, refit briefly, and recreate it with one more value."""
        if (key := self._pick_dissolvable_concept(tree)) is None:
            return None
        concept, parent = tree.concepts[key], tree.get_parent(key)
        if concept.size >= min(MAX_VALUES, concept.mass.size - 1) or not self._try_register_move(
            ("rebuild", tree.hash_structure(key))
        ):
            return None
        edits.dissolve_concept(tree, key)
        if not self._is_within_size_limit(tree, _INTERMEDIATE_SIZE_FACTOR):
            return None
        tree = self._fitter.fit(tree, 2, smoothing=DEFAULT_SMOOTHING)
        edits.group_inputs(tree, parent, concept.inputs, concept.size + 1, self._rng)
        return tree

    def _sample_split(self, tree: Tree, key: int, old_bound_set: tuple[int, ...]) -> Tree | None:
        """Return the best non-tabu of a few random decomposition steps, scored on the table's expected counts."""
        concept, candidates = tree.concepts[key], []
        for _ in range(_N_SAMPLED_SPLITS):
            bound_set = sorted(
                self._random.sample(concept.inputs, self._random.choice([2, 2, *range(2, len(concept.inputs))]))
            )
            n_cells = math.prod(self._get_value_count(tree, child) for child in bound_set)
            size = min(self._random.choice(_SPLIT_VALUE_COUNTS), n_cells - 1)
            if bound_set == sorted(old_bound_set):
                continue
            candidate = tree.copy()
            new_concept = candidate.concepts[edits.group_inputs(candidate, key, bound_set, size, self._rng)]
            description_length = n_cells * math.log(size) + candidate.concepts[key].mass.size * math.log(concept.size)
            loss = edits.compute_split_loss(concept, candidate.concepts[key], new_concept)
            candidates.append(
                (
                    loss + _SPLIT_SIZE_WEIGHT * description_length,
                    ("group", tree.hash_structure(key), size, *map(tree.hash_structure, bound_set)),
                    candidate,
                )
            )
            self._fitter.work += _SPLIT_WORK
        candidates.sort(key=lambda entry: entry[0])
        return next(
            (candidate for _, move, candidate in candidates[:_N_SPLIT_CANDIDATES] if self._try_register_move(move)),
            None,
        )

    def _propose_add_value(self, tree: Tree) -> Tree | None:
        """Add a value to a concept that is drawn in proportion to its impurity."""
        concepts = {key: tree.concepts[key] for key in tree.get_inner_concepts()}
        concepts = {
            key: concept for key, concept in concepts.items() if concept.size < min(MAX_VALUES, concept.mass.size - 1)
        }
        if not concepts:
            return None
        impurity = [concept.impurity + 1e-9 for concept in concepts.values()]
        key = self._random.choices(list(concepts), impurity)[0]
        if not self._try_register_move(("add_value", tree.hash_structure(key), self._random.randrange(2))):
            return None
        edits.add_value(tree, key, self._rng)
        # A new value is useful only if the ancestors can propagate it.
        while (key := tree.get_parent(key)) in concepts and self._random.random() < _PARENT_VALUE_PROBABILITY:
            edits.add_value(tree, key, self._rng)
        return tree

    def _propose_remove_value(self, tree: Tree) -> Tree | None:
        keys = [key for key in tree.get_inner_concepts() if tree.concepts[key].size > 2]
        if not keys:
            return None
        key = self._random.choice(keys)
        if not self._try_register_move(("remove_value", tree.hash_structure(key))):
            return None
        edits.merge_closest_values(tree, key, self._rng)
        return tree

    def _propose_perturb(self, tree: Tree) -> Tree | None:
        """Average a table and its parent's with random tables, to escape a local optimum of EM."""
        key = self._random.choice(list(tree.concepts))
        if not self._try_register_move(("perturb", tree.hash_structure(key))):
            return None
        for perturbed_key in [key] if key == ROOT else [key, tree.get_parent(key)]:
            concept = tree.concepts[perturbed_key]
            table = (
                concept.table + self._rng.dirichlet([_PERTURBATION_CONCENTRATION] * concept.size, concept.mass.shape)
            ) / 2
            tree.concepts[perturbed_key] = concept._replace(table=table, prior=None)
        return tree

    def _pick_dissolvable_concept(self, tree: Tree) -> int | None:
        if not (keys := tree.get_inner_concepts()):
            return None
        key = self._random.choice(keys)
        return (
            key
            if tree.concepts[key].mass.size * tree.concepts[tree.get_parent(key)].mass.size <= _MAX_JOINED_CELLS
            else None
        )

    def _get_value_count(self, tree: Tree, node: int) -> int:
        return self._fitter.sizes[node] if node >= 0 else tree.concepts[node].size

    def _is_within_size_limit(self, tree: Tree, size_factor: int = 1) -> bool:
        for key, concept in tree.concepts.items():
            # The root may be twice as large, since a pass reads only the observed class's column of its table.
            max_cells = (
                _MAX_INDEXED_CELLS if self._fitter.is_indexed(concept.inputs) else _MAX_CELLS * (1 + (key == ROOT))
            )
            if concept.mass.size > size_factor * max_cells and not concept.name:
                return False
        return True


def _dissolve_if_single_input(tree: Tree, key: int) -> None:
    if key != ROOT and len(tree.concepts[key].inputs) <= 1:
        edits.dissolve_concept(tree, key)
