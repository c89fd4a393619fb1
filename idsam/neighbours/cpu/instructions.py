"""The innermost loop of the screen, written once, and the instructions that each CPU gives it.

The codes of a **panel** of points are interleaved. A **line** holds a word of four codes for each
point, and a **chunk** is one line of corrections, then up to 32 lines of codes. The loop multiplies
a **strip** of four points by a panel, and tests the bound while the products are in registers.

x86 multiplies unsigned bytes by signed ones. So the strip's codes come with an offset added, and
each sum starts from a correction that takes the offset out again.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

from llvmlite import ir
from numba.core import cgutils

STRIP = 4
CHUNK_LINES = 32
STEP, NORM, ERROR = range(3)  # The rows of a panel's measures.

_I8, _I16, _I32 = ir.IntType(8), ir.IntType(16), ir.IntType(32)


@dataclass(frozen=True)
class Form:
    """How one kind of CPU multiplies bytes."""

    needs: tuple[str, ...]  # LLVM's names for the CPU's features.
    lanes: int  # Words in a vector.
    # To each word of the sums, adds the products of the strip's word and the panel's.
    multiply_add: Callable[[ir.IRBuilder, ir.Value, ir.Value, ir.Value], ir.Value]
    largest_code: int = 127
    offset: int = 0
    # A word is then two sums of 16 bits, which is twice as fast, but limits the codes' length.
    has_short_sums: bool = False

    @property
    def panel(self) -> int:
        return max(16, 2 * self.lanes)


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    signature = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _as(builder: ir.IRBuilder, words: ir.Value, element: ir.IntType) -> ir.Value:
    return builder.bitcast(words, ir.VectorType(element, words.type.count * 32 // element.width))


def sums_of_pairs(builder: ir.IRBuilder, values: ir.Value) -> ir.Value:
    half = ir.VectorType(_I32, values.type.count // 2)
    even, odd = (
        builder.shuffle_vector(values, values, half(list(range(first, 2 * half.count, 2))))
        for first in (0, 1)
    )
    return builder.add(even, odd)


def _portable(builder: ir.IRBuilder, sums: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
    wide = ir.VectorType(_I32, 4 * sums.type.count)
    products = builder.mul(*(builder.sext(_as(builder, each, _I8), wide) for each in (a, b)))
    return builder.add(sums, sums_of_pairs(builder, sums_of_pairs(builder, products)))


def _pmaddubsw(name: str) -> Callable[..., ir.Value]:
    def multiply_add(builder: ir.IRBuilder, sums: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
        halves = _as(builder, sums, _I16)
        products = call(builder, name, halves.type, _as(builder, a, _I8), _as(builder, b, _I8))
        return builder.bitcast(builder.add(halves, products), sums.type)

    return multiply_add


def _dot_product(name: str, operand: ir.IntType = _I8) -> Callable[..., ir.Value]:
    def multiply_add(builder: ir.IRBuilder, sums: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
        operands = _as(builder, a, operand), _as(builder, b, operand)
        return call(builder, name, sums.type, sums, *operands)

    return multiply_add


# Codes within 90 keep a pair of products from saturating 16 bits: 2 * (90 + 90) * 90 < 2**15.
# VNNI's operands are declared as words, which LLVM accepts in every version.
FORMS = {  # The fastest first.
    "avx512vnni": Form(
        ("avx512vnni", "avx512bw"), 16, _dot_product("llvm.x86.avx512.vpdpbusd.512", _I32), 127, 128
    ),
    "avx512": Form(("avx512bw",), 16, _pmaddubsw("llvm.x86.avx512.pmaddubs.w.512"), 90, 90, True),
    "avxvnni": Form(("avxvnni",), 8, _dot_product("llvm.x86.avx512.vpdpbusd.256", _I32), 127, 128),
    "avx2": Form(("avx2",), 8, _pmaddubsw("llvm.x86.avx2.pmadd.ub.sw"), 90, 90, True),
    "dotprod": Form(("dotprod",), 4, _dot_product("llvm.aarch64.neon.sdot.v4i32.v16i8")),
    "portable": Form((), 4, _portable),
}


def best_form(cpu: str, features: Collection[str]) -> str:
    if cpu.startswith("apple-m"):  # On macOS, LLVM may know the CPU by its name alone.
        return "dotprod"
    return next(name for name, form in FORMS.items() if set(form.needs) <= set(features))


class Operand(NamedTuple):
    """Pointers to a strip's first point, or a panel's."""

    words: ir.Value
    measures: ir.Value  # A row each of steps, squared norms and rounding errors.
    reaches: ir.Value  # A point's distance to its last candidate, plus its rounding error.


def emit_screen(
    builder: ir.IRBuilder,
    form: Form,
    strip: Operand,
    panel: Operand,
    shape: tuple[ir.Value, ir.Value],
    masks: ir.Value,
) -> ir.Value:
    """Stores a mask for each point of the strip, with a bit for each pair that the bound leaves.

    `shape` is the number of chunks, and of lines in each. Returns the union of the masks.
    """
    products = _emit_products(builder, form, strip.words, panel.words, shape)
    union = _I32(0)
    for row in range(STRIP):
        mask = _I32(0)
        for first in range(0, form.panel, form.lanes):
            is_left = _emit_bound(builder, form, strip, row, panel, first, products[row, first])
            bits = builder.zext(builder.bitcast(is_left, ir.IntType(form.lanes)), _I32)
            mask = builder.or_(mask, builder.shl(bits, _I32(first)))
        builder.store(mask, builder.gep(masks, [_I32(row)]))
        union = builder.or_(union, mask)
    return union


def _emit_products(
    builder: ir.IRBuilder,
    form: Form,
    strip: ir.Value,
    panel: ir.Value,
    shape: tuple[ir.Value, ir.Value],
) -> dict[tuple[int, int], ir.Value]:
    """A vector of products for each row of the strip, and each vector's first point."""
    (chunks, lines), words = shape, ir.VectorType(_I32, form.lanes)
    firsts = range(0, form.panel, form.lanes)
    places = [(row, first) for row in range(STRIP) for first in firsts]
    totals = {place: cgutils.alloca_once_value(builder, words(None)) for place in places}
    sums = {place: cgutils.alloca_once(builder, words) for place in places}

    def line_of(pointer: ir.Value, chunk: ir.Value, line: ir.Value) -> ir.Value:
        number = builder.add(builder.mul(chunk, lines), line)
        return builder.gep(pointer, [builder.mul(number, number.type(form.panel))])

    with cgutils.for_range(builder, chunks) as chunk:
        corrections = line_of(panel, chunk.index, lines.type(0))
        for (_, first), slot in sums.items():
            builder.store(_vector(builder, form, corrections, first), slot)
        with cgutils.for_range(builder, lines, start=lines.type(1)) as line:
            a, b = (line_of(each, chunk.index, line.index) for each in (strip, panel))
            columns = {first: _vector(builder, form, b, first) for first in firsts}
            for (row, first), slot in sums.items():
                word = _one_for_all(builder, form, a, row)
                added = form.multiply_add(builder, builder.load(slot), word, columns[first])
                builder.store(added, slot)
        for place, slot in totals.items():
            partial = builder.load(sums[place])
            if form.has_short_sums:
                partial = _sums_of_halves(builder, partial)
            builder.store(builder.add(builder.load(slot), partial), slot)
    return {place: builder.load(slot) for place, slot in totals.items()}


def _sums_of_halves(builder: ir.IRBuilder, words: ir.Value) -> ir.Value:
    halves = _as(builder, words, _I16)
    name = "llvm.x86.avx2.pmadd.wd" if words.type.count == 8 else "llvm.x86.avx512.pmaddw.d.512"
    return call(builder, name, words.type, halves, halves.type([1] * halves.type.count))


def _emit_bound(
    builder: ir.IRBuilder,
    form: Form,
    strip: Operand,
    row: int,
    panel: Operand,
    first: int,
    products: ir.Value,
) -> ir.Value:
    """A pair is left unless its codes are farther apart than either point can reach."""
    a, b = (
        [load(builder, form, side.measures, each * form.panel + at) for each in (STEP, NORM, ERROR)]
        for load, side, at in ((_one_for_all, strip, row), (_vector, panel, first))
    )
    steps = builder.fmul(builder.fadd(a[STEP], a[STEP]), b[STEP])
    twice_product = builder.fmul(builder.sitofp(products, steps.type), steps)
    squared = builder.fsub(builder.fadd(a[NORM], b[NORM]), twice_product)
    from_a = builder.fadd(_one_for_all(builder, form, strip.reaches, row), b[ERROR])
    from_b = builder.fadd(_vector(builder, form, panel.reaches, first), a[ERROR])
    reach = builder.select(builder.fcmp_ordered(">", from_a, from_b), from_a, from_b)
    return builder.fcmp_unordered("<=", squared, builder.fmul(reach, reach))


def _vector(builder: ir.IRBuilder, form: Form, pointer: ir.Value, first: int) -> ir.Value:
    vector = ir.VectorType(pointer.type.pointee, form.lanes)
    address = builder.bitcast(builder.gep(pointer, [_I32(first)]), vector.as_pointer())
    return builder.load(address, align=4)


def _one_for_all(builder: ir.IRBuilder, form: Form, pointer: ir.Value, at: int) -> ir.Value:
    return repeated(builder, builder.load(builder.gep(pointer, [_I32(at)])), form.lanes)


def repeated(builder: ir.IRBuilder, value: ir.Value, lanes: int) -> ir.Value:
    vector = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, _I32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, lanes)(None))
