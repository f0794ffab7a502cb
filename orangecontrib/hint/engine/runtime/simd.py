"""A Numba vector type that holds one float32 for each row of a block.

Numba's auto-vectorizer keeps partial sums in memory and checks for aliasing before each short loop.
With this type they stay in registers. LLVM splits it into the processor's native vectors.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from .arrays import Floats
from .jit import define_intrinsic

SIMD_WIDTH = 32
N_PARTIAL_SUMS = 8  # lanes that `accumulate_vector` reduces a vector to

_LLVM_VECTOR = ir.VectorType(ir.FloatType(), SIMD_WIDTH)
_LLVM_INDEX = ir.IntType(32)


def allocate_aligned_zeros(shape: tuple[int, ...]) -> Floats:
    """Return float32 zeros of shape (*shape, SIMD_WIDTH), aligned so that no load straddles two cache lines."""
    size = math.prod(shape) * SIMD_WIDTH
    padded_buffer = np.zeros(size + 16, np.float32)
    start = -padded_buffer.ctypes.data % 64 // 4
    return padded_buffer[start : start + size].reshape(*shape, SIMD_WIDTH)


class _VectorType(types.Type):
    pass


_VECTOR_TYPE = _VectorType("hint_vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: Any) -> None:
        super().__init__(manager, vector_type, _LLVM_VECTOR)


def _emit_address(context: Any, builder: Any, array_type: Any, array: Any, start: Any, llvm_type: Any) -> Any:
    """Emit a pointer of `llvm_type` to the flat element offset `start` of `array`."""
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), llvm_type.as_pointer())


def _emit_shuffle(builder: Any, vector: Any, indices: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_LLVM_INDEX, len(indices)), indices))


@define_intrinsic(lambda scalar: np.full(SIMD_WIDTH, scalar, np.float32))
def splat(_: Any, scalar: Any) -> Any:
    """Broadcast `scalar` to every lane."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = builder.insert_element(ir.Constant(_LLVM_VECTOR, None), args[0], _LLVM_INDEX(0))
        return _emit_shuffle(builder, vector, [0] * SIMD_WIDTH)

    return _VECTOR_TYPE(types.float32), generate_code


@define_intrinsic(lambda array, index: array[index].copy())
def load_vector(_: Any, array: Any, index: Any) -> Any:
    """Load `array[index]` from a contiguous float32 array of shape (n, SIMD_WIDTH)."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = builder.mul(args[1], args[1].type(SIMD_WIDTH))
        return builder.load(_emit_address(context, builder, array, args[0], start, _LLVM_VECTOR), align=4)

    return _VECTOR_TYPE(array, types.intp), generate_code


@define_intrinsic(operator.setitem)
def store_vector(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Store `vector` at `array[index]` in a contiguous float32 array of shape (n, SIMD_WIDTH)."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start = builder.mul(args[1], args[1].type(SIMD_WIDTH))
        builder.store(args[2], _emit_address(context, builder, array, args[0], start, _LLVM_VECTOR), align=4)

    return types.void(array, types.intp, _VECTOR_TYPE), generate_code


@define_intrinsic(lambda array, index, vector: operator.iadd(array[index], vector.reshape(-1, N_PARTIAL_SUMS).sum(0)))
def accumulate_vector(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Reduce `vector` and add it to `array[index]`, in a contiguous float32 array of shape (n, N_PARTIAL_SUMS)."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start = builder.mul(args[1], args[1].type(N_PARTIAL_SUMS))
        address = _emit_address(context, builder, array, args[0], start, ir.VectorType(ir.FloatType(), N_PARTIAL_SUMS))
        total = builder.load(address, align=4)
        for offset in range(0, SIMD_WIDTH, N_PARTIAL_SUMS):
            total = builder.fadd(
                total, _emit_shuffle(builder, args[2], list(range(offset, offset + N_PARTIAL_SUMS))), flags=["contract"]
            )
        builder.store(total, address, align=4)

    return types.void(array, types.intp, _VECTOR_TYPE), generate_code


@define_intrinsic(np.sqrt)
def sqrt(_: Any, vector: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        function_type = ir.FunctionType(_LLVM_VECTOR, [_LLVM_VECTOR])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, function_type, f"llvm.sqrt.v{SIMD_WIDTH}f32"), args
        )

    return _VECTOR_TYPE(_VECTOR_TYPE), generate_code


def _register_operator(operation: Any, instruction_name: str) -> None:
    """Implement the binary `operation` on vectors with the LLVM instruction `instruction_name`."""

    @type_callable(operation)
    def make_typer(_: Any) -> Any:
        return lambda left, right: _VECTOR_TYPE if left == right == _VECTOR_TYPE else None

    @lower_builtin(operation, _VectorType, _VectorType)
    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction_name)(*args, flags=["contract"])


for _operation, _name in [(operator.add, "fadd"), (operator.iadd, "fadd"), (operator.sub, "fsub")]:
    _register_operator(_operation, _name)
_register_operator(operator.mul, "fmul")
_register_operator(operator.truediv, "fdiv")
