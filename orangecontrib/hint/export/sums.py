"""Formulas for sums: scorecards, subtotals and indexes."""

from functools import cache

from ..engine.data.feature import Feature
from ..engine.model.hierarchy import Concept, Hierarchy
from ..engine.model.sums import Term
from .formulas import Formula, FormulaBuilder
from .inputs import InputFormulas
from .tables import build_argmax, build_expectations, build_softmax

_INFINITY_SUBSTITUTE = 1e300  # replaces the result of division by zero; beyond the last knot of any curve


class SumFormulas:
    """A builder of the formulas for the sums of `hierarchy`. `get_totals(name)` caches `_build_totals`."""

    def __init__(self, builder: FormulaBuilder, input_formulas: InputFormulas, hierarchy: Hierarchy) -> None:
        self.builder, self.input_formulas, self.hierarchy = builder, input_formulas, hierarchy
        self.get_totals = cache(self._build_totals)

    def build_probabilities(self, concept: Concept) -> list[Formula]:
        """Return the probability of each class of `concept`, by its softmax or ordinal logit link."""
        table, builder, totals = concept.sum, self.builder, self.get_totals(concept.name)
        if table.link == "softmax":
            probabilities = build_softmax(builder, totals)
        else:
            odds = [
                builder.make_exp(builder.make_difference(totals[0], float(threshold))) for threshold in table.thresholds
            ]
            cumulative = [
                builder.define_step(
                    "below threshold", builder.make_call("divide", 1.0, builder.make_sum([1.0, threshold_odds]))
                )
                for threshold_odds in odds
            ]
            probabilities = list(map(builder.make_difference, [*cumulative, 1.0], [0.0, *cumulative]))
        by_class = dict(zip(table.classes, probabilities, strict=True))
        return [by_class.get(value, 0.0) for value in range(table.n_values)]

    def _build_totals(self, name: str) -> list[Formula]:
        """Return the total of the sum `name` for each score, exponentiated if its link is "factors"."""
        concept, builder = self.hierarchy[name], self.builder
        assert isinstance(concept, Concept)
        terms = [
            [builder.define_step(f"{child} points", points) for points in self._build_points(child, term)]
            for child, term in zip(concept.inputs, concept.sum.terms, strict=True)
        ]
        totals = map(builder.make_sum, zip(concept.sum.intercept.tolist(), *terms, strict=True))
        return [
            builder.define_step(f"{name} total", builder.make_exp(t) if concept.sum.link == "factors" else t)
            for t in totals
        ]

    def _build_points(self, name: str, term: Term) -> list[Formula]:
        """Return the points of `term` on input `name` for each score."""
        node, builder, points_by_score = self.hierarchy[name], self.builder, term.points.T.tolist()
        if term.form == "subtotal":
            return self.get_totals(name)
        if term.form == "coefficient":
            return [builder.make_product(points_by_score[0][0], self.input_formulas.build_number(name))]
        if term.knots is not None:
            (missing_count, number), knots = self._build_numeric_input(node), tuple(term.knots.tolist())
            curves = [
                builder.make_call("curve", number, constants=(knots, tuple(points[: len(knots)])))
                for points in points_by_score
            ]
            missing_points = (term.points[-1] if term.has_rule_for_missing else term.mean_points).tolist()
            return [
                builder.make_if("equal", missing_count, 0.0, *pair) for pair in zip(curves, missing_points, strict=True)
            ]
        if isinstance(node, Feature):
            averages = term.mean_points.tolist()
            return [
                builder.make_lookup(self.input_formulas.build_code(node), [*points, average])
                for points, average in zip(points_by_score, averages, strict=True)
            ]
        if node.kind == "table":
            return build_expectations(builder, self.input_formulas, self.hierarchy, node, term.points)
        return [
            builder.make_lookup(build_argmax(builder, self.build_probabilities(node)), points)
            for points in points_by_score
        ]

    def _build_numeric_input(self, node: Feature | Concept) -> tuple[Formula, Formula]:
        """Return (missing count, number) for `node`. The number is missing if the count is positive."""
        if isinstance(node, Feature):
            return self.input_formulas.build_missing_flag(node.name), self.input_formulas.build_number(node.name)
        if node.sum.link == "product":
            return self._build_product_index(node)
        missing_count = self.builder.make_sum(
            map(self.input_formulas.build_missing_flag, node.inputs * node.sum.is_index)
        )
        return missing_count, self.get_totals(node.name)[0]

    def _build_product_index(self, index: Concept) -> tuple[Formula, Formula]:
        """Return (missing count, number) for the product `index`.

        As in IEEE 754, x / 0 is infinite, while 0 / 0 and a fractional power of a negative number are missing.
        """
        builder = self.builder
        missing_flags, zero_flags, factors = list(map(self.input_formulas.build_missing_flag, index.inputs)), [], []
        for name, term in zip(index.inputs, index.sum.terms, strict=True):
            number, power = self.input_formulas.build_number(name), float(term.points[0, 0])
            if not power.is_integer():
                missing_flags.append(builder.make_if("less", number, 0.0, 1.0, 0.0))
                number = builder.make_if("less", number, 0.0, 1.0, number)
            if power < 0:
                zero_flags.append(builder.make_if("equal", number, 0.0, 1.0, 0.0))
                number = builder.make_if("equal", number, 0.0, 1.0, number)
            factors.append(number if power == 1 else builder.make_call("power", number, power))
        finite_product = builder.define_step(index.name, builder.make_product(*factors))
        n_zeros = builder.make_sum(zero_flags)
        missing_flags.append(builder.make_if("equal", finite_product, 0.0, n_zeros, 0.0))
        signed_infinity = builder.make_if("less", finite_product, 0.0, -_INFINITY_SUBSTITUTE, _INFINITY_SUBSTITUTE)
        missing_count = builder.make_sum(missing_flags)
        product = builder.make_if("equal", n_zeros, 0.0, finite_product, signed_infinity)
        return missing_count, builder.define_step(index.name, product)
