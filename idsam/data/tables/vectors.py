"""A column with a vector in each cell, as embeddings are stored, becomes one for each position."""

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

_LIST_TESTS = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
_WRITTEN_VECTOR = re.compile(r"\[\s*[-+.\deE]+([\s,]+[-+.\deE]+)+\s*\]")


def spread(name: str, array: pa.ChunkedArray) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """The columns `name[0]`, `name[1]` and so on. Any other column stays as it is."""
    vectors = _split(array) if array.type in (pa.string(), pa.large_string()) else array
    if vectors is None or not any(test(vectors.type) for test in _LIST_TESTS):
        yield name, array
        return
    kind = vectors.type.value_type
    lengths = pc.unique(pc.list_value_length(vectors)).drop_null().to_pylist()
    if len(lengths) != 1 or not (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
        yield name, array
        return
    for position in range(lengths[0]):
        yield f"{name}[{position}]", pc.list_element(vectors, position)


def _split(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Lists of numbers from text such as [0.5, 1.5], as Python and NumPy print them."""
    heads = (cells[row].as_py() for row in range(min(len(cells), 20)))
    first = next(filter(None, heads), "")
    if not _WRITTEN_VECTOR.fullmatch(first):
        return None
    inner = pc.utf8_trim(cells, "[] \n")
    words = pc.split_pattern_regex(pc.if_else(pc.equal(inner, ""), None, inner), r"[\s,]+")
    try:
        return words.cast(pa.list_(pa.float64()))
    except pa.ArrowInvalid:
        return None
