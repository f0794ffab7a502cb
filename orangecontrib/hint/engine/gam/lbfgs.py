"""L-BFGS with a preconditioner. SciPy's takes none, and without one it needs ten times the steps."""

from collections.abc import Callable

import numpy as np

from ..runtime.arrays import Floats

_MAX_STEPS, _MAX_HALVINGS = 25, 20
_LEAST_GAIN = 0.01  # nats that the next step must promise


def minimise(
    objective: Callable[[Floats], tuple[float, Floats]], precondition: Callable[[Floats], Floats], point: Floats
) -> Floats:
    """`objective` gives a value and its gradient. `precondition` multiplies by about the inverse of its Hessian."""
    history: list[tuple[Floats, Floats, float]] = []
    value, gradient = objective(point)
    for _ in range(_MAX_STEPS):
        step = -_inverse_hessian_times(gradient, history, precondition)
        if -step @ gradient < 2 * _LEAST_GAIN:
            break
        for _ in range(_MAX_HALVINGS):
            with np.errstate(all="ignore"):  # a step that overflows is just too long
                new_value, new_gradient = objective(point + step)
            if new_value < value:
                break
            step /= 2
        else:
            break
        if (bend := float(step @ (new_gradient - gradient))) > 1e-12:
            history.append((step, new_gradient - gradient, 1 / bend))
        point, value, gradient = point + step, new_value, new_gradient
    return point


def _inverse_hessian_times(
    vector: Floats, history: list[tuple[Floats, Floats, float]], precondition: Callable[[Floats], Floats]
) -> Floats:
    factors = []
    for step, change, scale in reversed(history):
        factors.append(scale * (step @ vector))
        vector = vector - factors[-1] * change
    vector = precondition(vector)
    for step, change, scale in history:
        vector = vector + step * (factors.pop() - scale * (change @ vector))
    return vector
