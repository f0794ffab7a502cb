"""The stored format of a hierarchy: versioned plain data, used for pickling.

The dictionary keys below are the schema. They are independent of the attribute names, and must not change without a
new `FORMAT_VERSION`. Pickles refer to `from_plain_data` by its module path, so it must stay here.
"""

import copyreg
from typing import Any

import numpy as np

from .data.feature import Feature
from .errors import InputError
from .model.extras import RememberedRows, ResidualDistribution
from .model.hierarchy import Concept, DexiOrigin, Hierarchy, RuleChange
from .model.lookup import Lookup
from .model.sums import Sum, Term

# Version 2 added every key that is read with `get`. Version 1 loads with their defaults.
FORMAT_VERSION = 2

type Record = dict[str, Any]


def to_plain_data(hierarchy: Hierarchy) -> Record:
    """Serialize `hierarchy` to dicts, sequences, strings, numbers, booleans and None."""
    return {
        "version": FORMAT_VERSION,
        "features": [_serialize_feature(feature) for feature in hierarchy.features],
        "concepts": [_serialize_concept(concept) for concept in hierarchy.concepts],
        "outputs": hierarchy.outputs,
        "dropped": hierarchy.dropped,
        "notes": hierarchy.notes,
        "remembered": hierarchy.remembered_rows and _serialize_remembered_rows(hierarchy.remembered_rows),
        "errors": hierarchy.residuals and _serialize_residuals(hierarchy.residuals),
        "monotone": dict(hierarchy.monotone),
        "gives_dates": hierarchy.has_date_target,
        "origin": hierarchy.origin and _serialize_origin(hierarchy.origin),
        "changes": [_serialize_change(change) for change in hierarchy.changes],
    }


def from_plain_data(record: Record) -> Hierarchy:
    """Deserialize the output of `to_plain_data`, of this or any earlier format version."""
    if record["version"] > FORMAT_VERSION:
        raise InputError("This hierarchy was saved by a later release of Orange3-HINT. Update the add-on to open it.")
    return Hierarchy(
        features=tuple(map(_deserialize_feature, record["features"])),
        concepts=tuple(map(_deserialize_concept, record["concepts"])),
        outputs=tuple(record["outputs"]),
        dropped=tuple(record["dropped"]),
        notes=tuple(record["notes"]),
        remembered_rows=_deserialize_remembered_rows(record["remembered"]) if record.get("remembered") else None,
        residuals=_deserialize_residuals(record["errors"]) if record.get("errors") else None,
        monotone=record.get("monotone", {}),
        has_date_target=record.get("gives_dates", False),
        origin=_deserialize_origin(record["origin"]) if record.get("origin") else None,
        changes=tuple(map(_deserialize_change, record.get("changes", ()))),
    )


copyreg.pickle(Hierarchy, lambda hierarchy: (from_plain_data, (to_plain_data(hierarchy),)))


def _serialize_feature(feature: Feature) -> Record:
    return {
        "name": feature.name,
        "values": feature.values,
        "shares": feature.proportions,
        "cuts": feature.cuts,
        "missing_is_value": feature.missing_is_value,
        "quantiles": feature.quantiles,
    }


def _deserialize_feature(record: Record) -> Feature:
    return Feature(
        name=record["name"],
        values=tuple(record["values"]),
        proportions=tuple(record["shares"]),
        cuts=None if record["cuts"] is None else tuple(record["cuts"]),
        missing_is_value=record["missing_is_value"],
        quantiles=tuple(record.get("quantiles", ())),
    )


def _serialize_concept(concept: Concept) -> Record:
    return {
        "name": concept.name,
        "kind": concept.kind,
        "values": concept.values,
        "inputs": concept.inputs,
        "table": _serialize_sum(concept.sum) if concept.kind == "sum" else _serialize_lookup(concept.lookup),
        "gain": concept.gain,
        "source": concept.source,
    }


def _deserialize_concept(record: Record) -> Concept:
    deserialize_table = _deserialize_sum if record.get("kind") == "sum" else _deserialize_lookup
    return Concept(
        name=record["name"],
        values=tuple(record["values"]),
        inputs=tuple(record["inputs"]),
        table=deserialize_table(record["table"]),
        gain=record.get("gain"),
        source=record.get("source"),
    )


def _serialize_lookup(table: Lookup) -> Record:
    return {
        "shape": table.shape,
        "n_values": table.n_values,
        "outputs": _to_list(table.outputs),
        "support": _to_list(table.support),
        "distributions": _to_list(table.distributions),
        "rows": _to_list(table.rows),
        "fallback": _to_list(table.fallback),
        "amounts": _to_list(table.target_values),
        "costs": _to_list(table.costs),
        "choices": _to_list(table.choices),
        "corrected": _to_list(table.corrected),
        "locked": _to_list(table.locked),
    }


def _deserialize_lookup(record: Record) -> Lookup:
    return Lookup(
        shape=record["shape"],
        n_values=record["n_values"],
        outputs=record["outputs"],
        support=record["support"],
        distributions=_to_matrix(record["distributions"], record["n_values"]),
        rows=_to_matrix(record["rows"], len(record["shape"])),
        fallback=record["fallback"],
        target_values=record.get("amounts"),
        costs=record.get("costs"),
        choices=record.get("choices"),
        corrected=record.get("corrected"),
        locked=record.get("locked"),
    )


def _serialize_sum(table: Sum) -> Record:
    return {
        "link": table.link,
        "terms": [_serialize_term(term) for term in table.terms],
        "intercept": _to_list(table.intercept),
        "n_values": table.n_values,
        "classes": table.classes,
        "thresholds": table.thresholds,
        "is_root": table.is_root,
        "quantiles": table.quantiles,
        "costs": _to_list(table.costs),
    }


def _deserialize_sum(record: Record) -> Sum:
    return Sum(
        link=record["link"],
        terms=tuple(_deserialize_term(term, len(record["intercept"])) for term in record["terms"]),
        intercept=record["intercept"],
        n_values=record["n_values"],
        classes=tuple(record["classes"]),
        thresholds=tuple(record["thresholds"]),
        is_root=record["is_root"],
        quantiles=tuple(record["quantiles"]),
        costs=record.get("costs"),
    )


def _serialize_term(term: Term) -> Record:
    return {
        "form": term.form,
        "points": _to_list(term.points),
        "support": _to_list(term.support),
        "knots": _to_list(term.knots),
    }


def _deserialize_term(record: Record, score_count: int) -> Term:
    points = _to_matrix(record["points"], score_count)
    return Term(form=record["form"], points=points, support=record["support"], knots=record["knots"])


def _serialize_remembered_rows(rows: RememberedRows) -> Record:
    return {
        "features": rows.features,
        "cells": _to_list(rows.cells),
        "predictions": _to_list(rows.predictions),
        "support": _to_list(rows.support),
    }


def _deserialize_remembered_rows(record: Record) -> RememberedRows:
    return RememberedRows(
        features=tuple(record["features"]),
        cells=record["cells"],
        predictions=record["predictions"],
        support=record["support"],
    )


def _serialize_residuals(residuals: ResidualDistribution) -> Record:
    return {"quantiles": residuals.quantiles, "power": residuals.power, "floor": residuals.floor}


def _deserialize_residuals(record: Record) -> ResidualDistribution:
    return ResidualDistribution(quantiles=tuple(record["quantiles"]), power=record["power"], floor=record["floor"])


def _serialize_origin(origin: DexiOrigin) -> Record:
    return {
        "document": origin.document,
        "root": origin.root,
        "descending": origin.descending,
        "unordered": origin.unordered,
    }


def _deserialize_origin(record: Record) -> DexiOrigin:
    return DexiOrigin(
        document=record["document"],
        root=record["root"],
        descending=tuple(record["descending"]),
        unordered=tuple(record["unordered"]),
    )


def _serialize_change(change: RuleChange) -> Record:
    return {
        "concept": change.concept,
        "rule": change.rule,
        "before": change.before,
        "after": change.after,
        "rival": change.baseline,
        "rows_for": change.rows_for,
        "rows_against": change.rows_against,
    }


def _deserialize_change(record: Record) -> RuleChange:
    return RuleChange(
        concept=record["concept"],
        rule=record["rule"],
        before=tuple(record["before"]),
        after=record["after"],
        baseline=record["rival"],
        rows_for=record["rows_for"],
        rows_against=record["rows_against"],
    )


def _to_list(array: np.ndarray | None) -> Any:
    return None if array is None else array.tolist()


def _to_matrix(rows: Any, column_count: int) -> Any:
    """Restore the width of a matrix without rows, which an empty list does not carry."""
    return np.empty((0, column_count)) if rows == [] else rows
