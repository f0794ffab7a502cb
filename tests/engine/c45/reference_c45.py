"""A direct, unvectorized implementation of C4.5 from Quinlan's book, used as a test oracle."""

import math
from itertools import pairwise
from statistics import NormalDist

import numpy as np


class ReferenceC45:
    """A fitted tree. A node is None for a leaf, or (column, threshold, children). Rows are (index, weight) lists."""

    def __init__(self, x, y, sizes, n_classes, prune=True, subtree_raising=True):
        self.x, self.y, self.sizes, self.n_classes, self.subtree_raising = x, y, sizes, n_classes, subtree_raising
        self.rows = [(index, 1.0) for index in range(len(y))]
        self.root = self.grow_subtree(self.rows)
        if prune:
            self.root = self.prune_subtree(self.root, self.rows)

    def flatten_tree(self, node, rows):
        """Return the split and the class counts of each node, in preorder."""
        descendants = [entry for pair in self.route_to_children(node, rows) for entry in self.flatten_tree(*pair)]
        return [(node and node[:2], self.count_classes(rows)), *descendants]

    def count_classes(self, rows):
        return np.bincount([self.y[i] for i, _ in rows], [w for _, w in rows], self.n_classes).astype(float)

    def compute_total_entropy(self, weights):
        return sum(-w * math.log2(w / sum(weights)) for w in weights if w > 1e-9)

    def split_rows(self, column, threshold, rows):
        branches = [[] for _ in range(self.sizes[column] or 2)]
        for index, weight in rows:
            if not math.isnan(value := self.x[index, column]):
                branches[int(value if threshold is None else value > threshold)].append((index, weight))
        return branches

    def route_to_children(self, node, rows):
        if node is None:
            return []
        branches = self.split_rows(*node[:2], rows)
        totals = [self.count_classes(branch).sum() for branch in branches]
        missing_rows = [(i, w) for i, w in rows if math.isnan(self.x[i, node[0]])]
        fractional_branches = [[(i, w * total / sum(totals)) for i, w in missing_rows if total] for total in totals]
        return [
            (child, known_rows + fractional_rows)
            for child, known_rows, fractional_rows in zip(node[2], branches, fractional_branches, strict=True)
        ]

    def score_split(self, column, threshold, rows, min_weight):
        """Return (gain, split information, column, threshold), or None unless two branches have `min_weight`."""
        contingency = np.array([self.count_classes(branch) for branch in self.split_rows(column, threshold, rows)])
        if (contingency.sum(1) > min_weight - 1e-6).sum() < 2:
            return None
        total = self.count_classes(rows).sum()
        gain = (
            self.compute_total_entropy(contingency.sum(0)) - sum(map(self.compute_total_entropy, contingency))
        ) / total
        return (
            gain,
            self.compute_total_entropy([*contingency.sum(1), total - contingency.sum()]) / total,
            column,
            threshold,
        )

    def find_best_split(self, column, rows):
        if self.sizes[column]:
            return self.score_split(column, None, rows, 2)
        known_rows = [(i, w) for i, w in rows if not math.isnan(self.x[i, column])]
        unique_values = sorted({self.x[i, column] for i, _ in known_rows})
        min_weight = 0.1 * self.count_classes(known_rows).sum() / self.n_classes
        column_values = self.x[:, column]
        cuts = [column_values[column_values <= (a + b) / 2].max() for a, b in pairwise(unique_values)]
        splits = [split for cut in cuts if (split := self.score_split(column, cut, rows, max(2, min(min_weight, 25))))]
        if not splits:
            return None
        gain, *rest = max(splits, key=lambda split: round(split[0], 9))
        gain -= math.log2(len(splits)) / self.count_classes(rows).sum()
        return (gain, *rest) if gain > 1e-6 else None

    def grow_subtree(self, rows):
        splits = [split for column in range(len(self.sizes)) if (split := self.find_best_split(column, rows))]
        eligible_splits = [
            split for split in splits if split[0] > 1e-6 and split[0] >= np.mean([t[0] for t in splits]) - 1e-3
        ]
        if not eligible_splits:
            return None
        _, _, column, threshold = max(eligible_splits, key=lambda split: round(split[0] / split[1], 9))
        stump = column, threshold, [None] * (self.sizes[column] or 2)
        node = column, threshold, [self.grow_subtree(branch) for _, branch in self.route_to_children(stump, rows)]
        return (
            node if self.compute_subtree_cost(node, rows, self.count_errors) < self.count_errors(rows) - 1e-3 else None
        )

    def count_errors(self, rows):
        return self.count_classes(rows).sum() - self.count_classes(rows).max()

    def estimate_pessimistic_errors(self, rows):
        n, errors, z = self.count_classes(rows).sum(), self.count_errors(rows), NormalDist().inv_cdf(0.75)

        def compute_extra_errors(e):
            if e < 1:
                extra_errors_at_zero = n * (1 - 0.25 ** (1 / n))
                return extra_errors_at_zero + e * (compute_extra_errors(1) - extra_errors_at_zero)
            if e + 0.5 >= n:
                return max(n - e, 0)
            e_plus = e + 0.5
            return n * (e_plus + z * z / 2 + z * math.sqrt(e_plus * (1 - e_plus / n) + z * z / 4)) / (n + z * z) - e

        return errors + compute_extra_errors(errors) if n else 0

    def compute_subtree_cost(self, node, rows, leaf_cost):
        return (
            sum(self.compute_subtree_cost(*pair, leaf_cost) for pair in self.route_to_children(node, rows))
            if node
            else leaf_cost(rows)
        )

    def prune_subtree(self, node, rows):
        if node is None:
            return None
        node = *node[:2], [self.prune_subtree(*pair) for pair in self.route_to_children(node, rows)]
        largest_child = max(
            reversed(self.route_to_children(node, rows)), key=lambda pair: self.count_classes(pair[1]).sum().round(6)
        )[0]
        leaf_errors, subtree_errors, branch_errors = (
            self.compute_subtree_cost(option, rows, self.estimate_pessimistic_errors)
            for option in (None, node, largest_child)
        )
        branch_errors = branch_errors if self.subtree_raising else math.inf
        if leaf_errors <= min(subtree_errors, branch_errors) + 0.1:
            return None
        return self.prune_subtree(largest_child, rows) if branch_errors <= subtree_errors + 0.1 else node
