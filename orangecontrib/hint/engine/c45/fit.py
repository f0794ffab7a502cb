"""Entry point for fitting a C4.5 tree."""

from ..dataset import Dataset
from ..runtime.arrays import Ints
from ..runtime.monitor import NULL_MONITOR, Monitor
from .growing import grow_tree
from .pruning import prune_tree
from .training_data import TrainingData
from .tree import DecisionTree, TreeOptions


def fit_decision_tree(
    dataset: Dataset, options: TreeOptions, monitor: Monitor = NULL_MONITOR
) -> tuple[DecisionTree, list[Ints]]:
    """Grow and optionally prune a tree. Return it with the indices of the `dataset` rows in each node."""
    data = TrainingData.from_dataset(dataset, monitor.create_submonitor(0, 0.1))
    tree = grow_tree(data, options.min_samples_leaf, monitor.create_submonitor(0.1, 0.7))
    if options.prune:
        prune_tree(tree, options, monitor.create_submonitor(0.7, 1))
    return tree.to_decision_tree(monitor)
