"""The sum of two rows' squared differences, as LLVM's vector code for any CPU.

Left to itself, LLVM makes a loop half as fast, and sums in an order that no bound could rely on.
"""

import functools
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from idsam.neighbours.cpu.instructions import call, repeated, sums_of_pairs

_SUMS = 4  # Vectors of them, so that no addition waits for the last.
_LANES = 8
TERMS_AT_ONCE = _SUMS * _LANES


@intrinsic
def sum_of_squares(typing: Any, x: Any, y: Any, factors: Any, precision: Any) -> Any:
    """`factors` is empty, or has one for each row.

    The sum is in the type `precision`, or in a row's own if that is wider. int32 is for bytes.
    """
    kind = typing.unify_types(x.dtype, y.dtype, precision.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = [
            context.make_array(each)(context, builder, values[n]) for n, each in enumerate((x, y))
        ]
        given = zip(factors, cgutils.unpack_tuple(builder, values[2]), strict=True)
        scales = [context.cast(builder, value, each, kind) for each, value in given]
        pointers, element = [row.data for row in rows], context.get_value_type(kind)
        return _emit_sum(builder, pointers, scales, rows[0].nitems, element)

    return kind(x, y, factors, precision), generate


def _emit_sum(
    builder: ir.IRBuilder,
    rows: list[ir.Value],
    factors: list[ir.Value],
    count: ir.Value,
    element: ir.Type,
) -> ir.Value:
    is_integer = isinstance(element, ir.IntType)
    add, total, start = builder.add if is_integer else builder.fadd, element(0), count.type(0)
    # Whole rounds of vectors, then single vectors, then single values.
    for vectors, lanes in ((_SUMS, _LANES), (1, _LANES), (1, 1)):
        width = 2 * lanes if is_integer and lanes > 1 else lanes  # Bytes are squared in pairs.
        stride, zeros = count.type(vectors * width), ir.VectorType(element, lanes)(None)
        stop = builder.sub(count, builder.urem(count, stride))
        slots = [cgutils.alloca_once_value(builder, zeros) for _ in range(vectors)]
        with cgutils.for_range_slice(builder, start, stop, stride) as (first, _):
            for number, slot in enumerate(slots):
                at = builder.add(first, first.type(number * width))
                pair = [_load(builder, row, at, width, element) for row in rows]
                builder.store(_add_squares(builder, builder.load(slot), pair, factors), slot)
        sums = functools.reduce(add, map(builder.load, slots))
        total, start = add(total, _sum_of_lanes(builder, add, sums)), stop
    return total


def _load(builder: ir.IRBuilder, row: ir.Value, at: ir.Value, width: int, element: ir.Type) -> Any:
    stored, wanted = (ir.VectorType(each, width) for each in (row.type.pointee, element))
    values = builder.load(builder.bitcast(builder.gep(row, [at]), stored.as_pointer()), align=1)
    if stored == wanted:
        return values
    if isinstance(element, ir.IntType):
        return builder.zext(values, wanted)
    is_bytes = isinstance(stored.element, ir.IntType)
    return builder.uitofp(values, wanted) if is_bytes else builder.fpext(values, wanted)


def _add_squares(
    builder: ir.IRBuilder, sums: ir.Value, pair: list[ir.Value], factors: list[ir.Value]
) -> ir.Value:
    lanes, element = sums.type.count, sums.type.element
    if isinstance(element, ir.IntType):
        gaps = builder.sub(*pair)
        squares = builder.mul(gaps, gaps)
        return builder.add(sums, sums_of_pairs(builder, squares) if lanes > 1 else squares)
    if factors:
        scales = (repeated(builder, factor, lanes) for factor in factors)
        pair = [builder.fmul(row, scale) for row, scale in zip(pair, scales, strict=True)]
    gaps = builder.fsub(*pair)
    return call(
        builder, f"llvm.fmuladd.v{lanes}{element.intrinsic_name}", sums.type, gaps, gaps, sums
    )


def _sum_of_lanes(builder: ir.IRBuilder, add: Any, sums: ir.Value) -> ir.Value:
    while (half := sums.type.count // 2) >= 1:
        halves = (list(range(first, first + half)) for first in (0, half))
        places = ir.VectorType(ir.IntType(32), half)
        sums = add(*(builder.shuffle_vector(sums, sums, places(each)) for each in halves))
    return builder.extract_element(sums, ir.IntType(32)(0))
