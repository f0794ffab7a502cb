"""The user's groups in a scorecard: a table if their inputs interact, and otherwise a subtotal."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..data.groups import Group
from ..runtime.monitor import Monitor
from .basis import main_blocks
from .interactions.proposals import ConceptProposer
from .interactions.tabulation import n_cells, tabulate
from .regression import Block
from .scorecard import Scorecard, Subtotal
from .variables import Variable

_MAX_CELLS = 1024  # of a group's table: a larger group is a subtotal, with tables for the members that interact


def fit_groups(
    card: Scorecard, groups: Sequence[Group], columns: Mapping[int, Variable], n_columns: int, monitor: Monitor
) -> None:
    """From the lowest group up. A member has points only through its group."""
    nodes: dict[int, Variable | Subtotal] = dict(columns)
    for number, (name, inputs) in enumerate(groups, n_columns):
        members = [nodes[member] for member in inputs]
        variables = [_as_variable(card, member) for member in members]
        proposer = ConceptProposer(
            card.model, (), [own for own in variables if own and not own.direction], with_indexes=False
        )
        card.grow(proposer, monitor)
        boxes, subtotal = card.boxes, Subtotal(name, tuple(members))
        table = _table(card, subtotal, variables, boxes) if any(len(box.owner.leaves) > 1 for box in boxes) else None
        card.subtotals = [other for other in card.subtotals if other not in members]
        if table:
            card.model.remove([*boxes, *_blocks_below(card, subtotal)])
            card.add_terms(main_blocks(table))
            card.kept.add(table)
            card.prices[table] = sum(box.price for box in boxes)
            nodes[number] = table
            continue
        # A box on a member that is itself a subtotal cannot be shown.
        card.model.remove(
            [
                box
                for box in boxes
                if any(own.variable.name and own.variable not in members for own in box.owner.conditions)
            ]
        )
        card.add_terms([])
        nodes[number] = subtotal = Subtotal(name, (*members, *card.join_boxes(proposer.claim_price)))
        card.subtotals.append(subtotal)


def _as_variable(card: Scorecard, member: Variable | Subtotal) -> Variable | None:
    """A subtotal is rounded into a table, in case a higher group needs it as one. None if that is too large."""
    if isinstance(member, Variable):
        return member
    return _table(card, member, [_as_variable(card, own) for own in member.members], ())


def _table(
    card: Scorecard, group: Subtotal, variables: Sequence[Variable | None], boxes: Sequence[Block]
) -> Variable | None:
    inputs = [variable for variable in variables if variable]
    if len(inputs) < len(variables) or any(own.direction for own in inputs) or n_cells(boxes, inputs) > _MAX_CELLS:
        return None
    nothing = np.zeros_like(card.model.scores)
    points = (sum((block.points for block in _blocks_below(card, member)), nothing) for member in group.members)
    return Variable.of_grid(tabulate(card.model, boxes, dict(zip(inputs, points, strict=True))), group.name)


def _blocks_below(card: Scorecard, node: Variable | Subtotal) -> list[Block]:
    if isinstance(node, Variable):
        return card.terms.get(node, [])
    return [block for member in node.members for block in _blocks_below(card, member)]
