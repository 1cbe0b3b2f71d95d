"""Eight consecutive entries of a matrix row as one value, for the processor's vector instructions.

A DSGE model's matrices have 2 to 50 columns. At that size a BLAS call costs more than its arithmetic, and
LLVM's own vectoriser never leaves the scalar remainder loop. LLVM maps these operations to any processor.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH = 8

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_MASK = ir.VectorType(ir.IntType(1), WIDTH)
_INT32 = ir.IntType(32)
_ALIGNMENT = _INT32(8)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _splat(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, WIDTH), None)
    first = builder.insert_element(empty, scalar, _INT32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_INT32, WIDTH), None))


def _address_and_mask(context: Any, builder: Any, signature: Any, args: Any) -> tuple[Any, Any]:
    matrix, row, column, stop = args[:4]
    array = context.make_array(signature.args[0])(context, builder, matrix)
    row_offset = builder.mul(row, builder.extract_value(array.strides, 0))
    row_start = builder.gep(builder.bitcast(array.data, cgutils.voidptr_t), [row_offset])
    address = builder.gep(builder.bitcast(row_start, array.data.type), [column])
    positions = ir.Constant(ir.VectorType(stop.type, WIDTH), list(range(WIDTH)))
    mask = builder.icmp_signed("<", positions, _splat(builder, builder.sub(stop, column)))
    return builder.bitcast(address, _VECTOR.as_pointer()), mask


def _call(builder: Any, name: str, result: Any, args: list[Any]) -> Any:
    function_type = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), args)


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any, stop: Any) -> Any:
    """matrix[row, column:column + WIDTH], with zeros from column `stop` on. Rows must be contiguous."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, mask = _address_and_mask(context, builder, signature, args)
        zeros = ir.Constant(_VECTOR, None)
        return _call(builder, f"llvm.masked.load.v{WIDTH}f64.p0", _VECTOR, [address, _ALIGNMENT, mask, zeros])

    return _lanes(matrix, types.int64, types.int64, types.int64), generate


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, stop: Any, values: Any) -> Any:
    """The reverse of `load`: columns from `stop` on are left alone."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, mask = _address_and_mask(context, builder, signature, args)
        _call(builder, f"llvm.masked.store.v{WIDTH}f64.p0", ir.VoidType(), [args[4], address, _ALIGNMENT, mask])
        return context.get_dummy_value()

    return types.none(matrix, types.int64, types.int64, types.int64, _lanes), generate


@intrinsic
def scaled(typing: Any, factor: Any, values: Any) -> Any:
    """factor * values."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fmul(_splat(builder, args[0]), args[1])

    return _lanes(types.float64, _lanes), generate


@intrinsic
def add_scaled(typing: Any, total: Any, factor: Any, values: Any) -> Any:
    """total + factor * values."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.v{WIDTH}f64", _VECTOR, [_splat(builder, args[1]), args[2], args[0]])

    return _lanes(_lanes, types.float64, _lanes), generate
