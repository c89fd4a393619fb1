import pytest

from idsam.common.sizes import memory_budget_bytes


@pytest.mark.parametrize(
    ("text", "count"),
    [("2GB", 2 * 10**9), ("2GiB", 2**31), ("1.5 mib", 3 * 2**19), ("800M", 8 * 10**8), (7, 7)],
)
def test_decimal_and_binary_units(text, count):
    assert memory_budget_bytes(text) == count
