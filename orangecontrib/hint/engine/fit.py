"""The engine's entry point for learning a hierarchy."""

from dataclasses import replace

from .assembly.nodes import assemble_hierarchy
from .dataset import Dataset
from .default_method import fit_default_method
from .inputs.directions import with_directions
from .model.hierarchy import Hierarchy
from .options import Options
from .paper import fit_decomposition, prepare_paper_examples
from .revision.alignment import align_dataset
from .revision.method import revise_hierarchy
from .revision.partial_start import fit_above_fixed_concepts
from .runtime.monitor import NULL_MONITOR, Monitor


def learn_hierarchy(dataset: Dataset, options: Options, monitor: Monitor = NULL_MONITOR) -> Hierarchy:
    """Learn a hierarchy from `dataset` by `options.method`, starting from `options.start` if it is given."""
    if start := options.start:
        dataset = align_dataset(dataset, start)
        directed_dataset = with_directions(dataset, options.monotone)
        if start.root:
            return revise_hierarchy(start, directed_dataset, options, monitor)
        return fit_above_fixed_concepts(
            start,
            dataset,
            options,
            lambda upper_dataset, upper_options: learn_hierarchy(upper_dataset, upper_options, monitor),
        )
    if options.method == "auto":
        hierarchy = fit_default_method(with_directions(dataset, options.monotone), options, monitor)
        return replace(hierarchy, has_date_target=dataset.target.is_datetime)
    examples = prepare_paper_examples(dataset, options.method, options.n_jobs, monitor)
    return assemble_hierarchy(examples, fit_decomposition(examples, options, monitor), monitor=monitor)
