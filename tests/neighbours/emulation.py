"""Other CPUs' instructions, from their manuals, in LLVM's plain arithmetic."""

from llvmlite import ir

from idsam.neighbours.cpu import instructions

I8, I16, I32 = map(ir.IntType, (8, 16, 32))


def products(builder, a, b, element, is_unsigned, group):
    """The sums of each `group` products, in 32 bits. The first operand may be unsigned."""
    count = a.type.count * a.type.element.width // element.width
    a, b = (builder.bitcast(each, ir.VectorType(element, count)) for each in (a, b))
    wide, places = ir.VectorType(I32, count), ir.VectorType(I32, count // group)
    each = builder.mul(
        (builder.zext if is_unsigned else builder.sext)(a, wide), builder.sext(b, wide)
    )
    total = places(None)
    for first in range(group):
        picked = builder.shuffle_vector(each, each, places(list(range(first, count, group))))
        total = builder.add(total, picked)
    return total


def saturated(builder, values):
    for comparison, limit in (("<", -(2**15)), (">", 2**15 - 1)):
        limits = values.type([limit] * values.type.count)
        values = builder.select(builder.icmp_signed(comparison, values, limits), limits, values)
    return builder.trunc(values, ir.VectorType(I16, values.type.count))


def emulated(builder, name, result, *operands):
    if "pmaddubs" in name:
        return saturated(builder, products(builder, *operands, I8, True, 2))
    if "pmaddw" in name:
        return products(builder, *operands, I16, False, 2)
    assert "vpdpbusd" in name or "sdot" in name
    return builder.add(operands[0], products(builder, *operands[1:], I8, "vpdpbusd" in name, 4))


def pretend(form):
    """Call this before the kernel is imported."""
    from idsam.neighbours.cpu import subtraction  # noqa: F401  It keeps the real `call`.

    instructions.best_form, instructions.call = lambda *_: form, emulated
