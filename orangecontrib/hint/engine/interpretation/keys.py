"""Stable keys that match stored edits to the concepts, values and rules of a refitted hierarchy.

Keys are saved in workflows, so their derivation must not change. They are independent of the names and labels of inner
tables, and of the order of inputs and values. Each key hashes:

- for a concept, the features below it;
- for a feature's value or a class, its label;
- for a table rule, the keys of its input values;
- for a table's value, the keys of the rules that output it;
- for a sum's rule, its value or knot, the sum's key, and the link and classes of the top sum.

The key of a value or rule therefore matches only if it covers exactly the same cases.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from hashlib import blake2b

import numpy as np

from ..model.hierarchy import Concept, Hierarchy
from ..runtime.arrays import Ints


class StableKeys:
    """The 64-bit integer keys of a hierarchy's `concepts`, `values` and `rules`, each by node name.

    `former_names` maps current column names to earlier ones, to reproduce the keys from before a renaming.
    """

    def __init__(self, hierarchy: Hierarchy, former_names: Mapping[str, str] | None = None) -> None:
        self._former_names = key_names = {node.name: node.name for node in hierarchy.nodes} | dict(former_names or {})
        self.values: dict[str, Ints] = {f.name: _hash_labels(key_names[f.name], f.values) for f in hierarchy.features}
        self.rules: dict[str, Ints] = {}
        self.concepts: dict[str, int] = {}
        for concept in hierarchy.tables:
            table, is_root = concept.lookup, concept is hierarchy.root
            cells = np.zeros(table.n_rules, np.uint64)
            for name, codes in zip(concept.inputs, table.get_combinations().T, strict=True):
                cells += self.values[name][codes]
            self.rules[concept.name] = _apply_splitmix64(cells)
            values = np.zeros(table.n_values, np.uint64)
            np.add.at(values, table.outputs, self.rules[concept.name])
            uses_label = is_root | (np.bincount(table.outputs, minlength=table.n_values) == 0)
            self.values[concept.name] = np.where(
                uses_label, _hash_labels("", concept.values), _apply_splitmix64(values)
            )
            self.concepts[concept.name] = (
                _hash_strings(key_names[concept.name], "root")
                if is_root
                else _hash_strings(*sorted(key_names[n] for n in concept.leaves))
            )
        for concept in hierarchy.sums:
            self.values[concept.name] = _hash_labels("", concept.values)
            tokens = (
                (key_names[concept.name], "root")
                if concept is hierarchy.root
                else (_get_sum_kind(concept), "", *sorted(key_names[name] for name in concept.leaves))
            )
            self.concepts[concept.name] = _hash_strings(*tokens)
        self._resolve_collisions()
        for concept in hierarchy.sums:
            self.rules[concept.name] = self._hash_sum_rules(hierarchy, concept)
        self.names = {key: name for name, key in self.concepts.items()}

    def find_rules(self, name: str, keys: Iterable[int]) -> Ints:
        return np.flatnonzero(np.isin(self.rules[name], np.array(list(keys), np.uint64)))

    def find_value(self, name: str, key: int) -> int | None:
        """Return the code of the value of node `name` with `key`, or None if there is not exactly one."""
        keys = self.values[name].tolist()
        return keys.index(key) if keys.count(key) == 1 else None

    def _hash_sum_rules(self, hierarchy: Hierarchy, concept: Concept) -> Ints:
        """Return the keys of a sum's rules. They include the class order, on which the meaning of points depends."""
        top_sum, rule_keys = hierarchy.sums[-1], [np.empty(0, np.uint64)]
        for name, term in zip(concept.inputs, concept.sum.terms, strict=True):
            knots = () if term.knots is None else term.knots.tolist()
            labels = [*map(repr, knots), ""][: len(term.points)]
            is_curve = term.form != "values"
            rule_keys.append(
                _hash_labels(str(self.concepts.get(name, self._former_names[name])), labels)
                if is_curve
                else self.values[name]
            )
        sum_key = _hash_strings(
            str(self.concepts[concept.name]), top_sum.sum.link, *(top_sum.values[c] for c in top_sum.sum.classes)
        )
        return _apply_splitmix64(np.concatenate(rule_keys) + np.uint64(sum_key))

    def _resolve_collisions(self) -> None:
        """Disambiguate concepts over the same features by their value keys, and identical ones by their order."""
        key_counts, occurrence_counts = Counter(self.concepts.values()), Counter[int]()
        for name, key in self.concepts.items():
            if key_counts[key] > 1:
                key = _hash_strings(*map(str, sorted(self.values[name].tolist())))
                occurrence_counts[key] += 1
                self.concepts[name] = _hash_strings(str(key), str(occurrence_counts[key]))


def _get_sum_kind(concept: Concept) -> str:
    """Return a token that distinguishes a difference, a ratio and a subtotal of the same features."""
    return f"index {concept.sum.link}" if concept.sum.is_index else concept.sum.link


def _hash_strings(*strings: str) -> int:
    text = "".join(f"{len(string)}:{string}" for string in strings)
    return int.from_bytes(blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest(), "big")


def _hash_labels(name: str, labels: Iterable[str]) -> Ints:
    return np.array([_hash_strings(name, label) for label in labels], np.uint64)


def _apply_splitmix64(sums: Ints) -> Ints:
    """Apply the SplitMix64 finalizer, without which nested sums of hashes would collide."""
    sums = (sums ^ (sums >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    sums = (sums ^ (sums >> 27)) * np.uint64(0x94D049BB133111EB)
    return sums ^ (sums >> 31)
