"""Additive concepts: their terms, and the link functions applied to their totals."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from scipy.special import expit, softmax

from ..runtime.arrays import Floats, Ints, compute_offsets, concatenate_flat
from .costs import predict_classes
from .frozen_arrays import freeze_arrays, has_equal_fields


@dataclass(frozen=True, eq=False)
class Term:
    """The points for one input of a sum. Each row of `points` is a rule, and each column a score.

    The rows depend on `form`:

    - "values": one for each value of a categorical feature or a table.
    - "curve": one for each knot of a numeric input. Points are linear between the knots and constant beyond them.
      An optional extra row applies to missing values.
    - "coefficient": a single row, the input's coefficient in a linear index or its exponent in a product.
    - "subtotal": none; the total of another sum is added unchanged.
    """

    form: Literal["values", "curve", "coefficient", "subtotal"]
    points: Floats  # (rules, scores)
    support: Floats  # (rules,): total weight of the training rows; a row between two knots is split between them
    knots: Floats | None = None  # strictly increasing

    def __post_init__(self) -> None:
        freeze_arrays(self, {"points": float, "support": float, "knots": float})
        if self.points.ndim != 2 or self.support.shape != self.points.shape[:1]:
            raise ValueError(
                "points must have shape (rules, scores) and support (rules,), "
                f"not {self.points.shape} and {self.support.shape}."
            )
        if (self.knots is None) == (self.form == "curve"):
            raise ValueError(f"knots must be given if and only if form is 'curve', but form is {self.form!r}.")
        if self.knots is not None and not (
            len(self.points) - len(self.knots) in (0, 1) and len(self.knots) and (np.diff(self.knots) > 0).all()
        ):
            raise ValueError(
                "knots must be non-empty and strictly increasing, with a row of points for each and at most one more, "
                f"not {self.knots.tolist()} with {len(self.points)} rows."
            )

    @property
    def has_rule_for_missing(self) -> bool:
        """Whether the term is a curve with an extra rule for missing values."""
        return self.knots is not None and len(self.points) > len(self.knots)

    @property
    def mean_points(self) -> Floats:
        """The support-weighted mean of the points, of shape (scores,)."""
        return np.asarray(np.average(self.points, 0, self.support + 1e-300))

    def interpolate_points(self, numbers: Floats) -> Floats:
        """Evaluate a curve at `numbers`, giving shape (numbers, scores). NaN gets its own rule or `mean_points`."""
        assert self.knots is not None
        points = np.column_stack(
            [np.interp(numbers, self.knots, score_points[: len(self.knots)]) for score_points in self.points.T]
        )
        points[np.isnan(numbers)] = self.points[-1] if self.has_rule_for_missing else self.mean_points
        return points

    def __eq__(self, other: object) -> bool:
        return has_equal_fields(self, other)

    def __hash__(self) -> int:
        return hash(self.points.tobytes())


@dataclass(frozen=True, eq=False)
class Sum:
    """An additive function with one term for each input of a concept. `link` defines the meaning of its total.

    - "thresholds": cumulative logit with one score. The probability of a class above a threshold is
      expit(score − threshold), and `classes` is in ascending order. With two classes and a threshold of 0, the score is
      the log odds of the second.
    - "softmax": multinomial logit, with one score for each of `classes`.
    - "identity": the total itself, as for a numeric target, a subtotal, or an index such as after − before.
    - "factors": the numeric prediction is exp(total), so each term contributes a factor.
    - "product": an index such as debt / income, the product of its inputs raised to their exponents.
    """

    kind: ClassVar[str] = "sum"

    link: Literal["thresholds", "softmax", "identity", "factors", "product"]
    terms: tuple[Term, ...]
    intercept: Floats  # (scores,)
    n_values: int = 0  # number of values of the concept; those not in `classes` have probability 0
    classes: tuple[int, ...] = ()
    thresholds: tuple[float, ...] = ()  # increasing
    is_root: bool = False
    quantiles: tuple[float, ...] = ()  # of an index on the training rows, evenly spaced from minimum to maximum
    costs: Floats | None = None  # (actual, predicted), in a class root

    def __post_init__(self) -> None:
        freeze_arrays(self, {"intercept": float, "costs": float})
        expected_class_count = {"thresholds": len(self.thresholds) + 1, "softmax": self.n_scores}.get(self.link, 0)
        has_score_mismatch = any(term.points.shape[1] != self.n_scores for term in self.terms)
        if len(self.classes) != expected_class_count or has_score_mismatch:
            raise ValueError(
                f"This {self.link!r} sum needs {expected_class_count} classes and {self.n_scores} scores in each term."
            )

    @property
    def n_scores(self) -> int:
        return len(self.intercept)

    @property
    def is_index(self) -> bool:
        return any(term.form == "coefficient" for term in self.terms)

    @property
    def rule_offsets(self) -> Ints:
        """The index of each term's first rule, followed by `n_rules`. Rules are numbered consecutively by term."""
        return compute_offsets([len(term.points) for term in self.terms])

    @property
    def n_rules(self) -> int:
        return int(self.rule_offsets[-1])

    @property
    def points(self) -> Floats:
        """The points of all terms, of shape (n_rules, scores)."""
        return concatenate_flat([term.points for term in self.terms], float).reshape(-1, self.n_scores)

    @property
    def support(self) -> Floats:
        return concatenate_flat([term.support for term in self.terms], float)

    def compute_totals(self, points: list[Floats], n_rows: int) -> Floats:
        """Combine the terms' `points` into totals of shape (rows, scores), exponentiated for the "factors" link."""
        if self.link == "product":
            return np.asarray(np.prod(points, 0))
        total = np.tile(self.intercept, (n_rows, 1))
        for term_points in points:
            total += term_points
        return np.exp(total) if self.link == "factors" else total

    def compute_probabilities(self, totals: Floats) -> Floats:
        """Convert `totals` to class probabilities of shape (rows, n_values)."""
        probabilities = np.zeros((len(totals), self.n_values))
        if self.link == "softmax":
            probabilities[:, self.classes] = softmax(totals, axis=1)
        else:
            probabilities[:, self.classes] = np.diff(expit(np.subtract(self.thresholds, totals)), prepend=0, append=1)
        return probabilities

    def predict_classes(self, totals: Floats) -> Ints:
        return predict_classes(self.compute_probabilities(totals), self.costs)

    def __eq__(self, other: object) -> bool:
        return has_equal_fields(self, other)

    def __hash__(self) -> int:
        return hash(self.terms)
