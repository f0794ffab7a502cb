"""The validated parameters of a fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral

from .errors import InputError
from .model.hierarchy import Hierarchy

METHODS = ("auto", "min_complexity", "min_error")
CRITERIA = ("values", "complexity")
MAX_EFFORT = 100


@dataclass(frozen=True)
class Options:
    """The parameters of a fit, as documented in `HINTLearner`. Invalid values raise `InputError`."""

    method: str = "auto"
    effort: float = 1.0
    max_bound: int = 2
    criterion: str = "values"
    m: float | None = None
    groups: Mapping[str, Sequence[str]] | None = None
    monotone: Mapping[str, int] | None = None
    start: Hierarchy | None = None
    extend: bool = False
    random_state: int = 0
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        validate_choice("method", self.method, METHODS)
        validate_choice("criterion", self.criterion, CRITERIA)
        validate_integer("max_bound", self.max_bound, 2)
        validate_integer("random_state", self.random_state, 0)
        object.__setattr__(self, "start", getattr(self.start, "hierarchy", self.start))  # accept a model or a hierarchy
        if not isinstance(self.start, Hierarchy | None):
            raise InputError("start must be a model from HINT or from DEXi, or a fitted estimator's hierarchy_.")
        if self.start:
            get_start_error = get_revision_error if self.start.root else _get_fixed_concepts_error
            if error_message := get_start_error(self.start):
                raise InputError(error_message)
        if self.start and self.method != "auto":
            raise InputError(f"Only the default method can revise a start model, not method={self.method!r}.")
        if not 0 < self.effort <= MAX_EFFORT:
            raise InputError(f"effort must be above 0 and at most {MAX_EFFORT}, not {self.effort!r}.")
        if self.m is not None and not 0 <= self.m < float("inf"):
            raise InputError(f"m must be 0 or more, or None to choose it by cross-validation, not {self.m!r}.")
        _validate_groups(self.groups or {})
        if self.monotone is not None:
            _validate_directions(self.monotone, self.method)


def _validate_groups(groups: object) -> None:
    if not isinstance(groups, Mapping):
        raise InputError("groups must give each concept's name with its inputs, as in {'cost': ['price', 'upkeep']}.")
    group_by_member: dict[str, str] = {}
    for name, inputs in groups.items():
        if isinstance(inputs, str) or not inputs:
            raise InputError(f"The group '{name}' needs a list of inputs.")
        for member in inputs:
            if member in group_by_member:
                raise InputError(
                    f"'{member}' is listed in '{group_by_member[member]}' and again in '{name}'. List it once."
                )
            group_by_member[member] = name


def _validate_directions(monotone: object, method: str) -> None:
    if not isinstance(monotone, Mapping):
        raise InputError("monotone must give each column's name with its direction, as in {'price': -1}.")
    for name, direction in monotone.items():
        if direction not in (-1, 0, 1):
            raise InputError(f"The direction of '{name}' must be 1, -1 or 0 for none, not {direction!r}.")
    if method != "auto" and any(monotone.values()):
        raise InputError(
            f"The paper's methods ({method!r}) do not support monotone directions. Use the default method."
        )


def get_revision_error(hierarchy: Hierarchy) -> str | None:
    """Return the reason why `hierarchy` cannot be revised, or None if it can."""
    suggestion = "Learn a new model from the data."
    if hierarchy.root is None or hierarchy.gives_amounts:
        return "Only a model that predicts classes can be refitted."
    if hierarchy.sums:
        return f"The model is a scorecard, and only a hierarchy of tables can be refitted. {suggestion}"
    for concept in hierarchy.concepts:
        if not concept.lookup.is_dense:
            return f"'{concept.name}' lists only the combinations seen, so it cannot be refitted. {suggestion}"
    return None


def _get_fixed_concepts_error(hierarchy: Hierarchy) -> str | None:
    """Return the reason why the concepts of `hierarchy` cannot be kept fixed in a fit, or None if they can."""
    for concept in hierarchy.concepts:
        if concept.kind != "table" or not concept.lookup.is_dense or concept.lookup.choices is not None:
            return f"Only tables that have all their rules can be kept, and '{concept.name}' is not one."
    return None


def validate_choice(name: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def validate_integer(name: str, value: object, min_value: int) -> None:
    if not isinstance(value, Integral) or int(value) < min_value:
        raise InputError(f"{name} must be an integer of at least {min_value}, not {value!r}.")
