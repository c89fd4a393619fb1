"""Counts, times and lists, as a message gives them."""

from collections.abc import Iterable

_MAX_NAME_LENGTH = 40


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    """In the largest unit of which there are at least two, and to two figures or so."""
    units = {"days": 86_400, "hours": 3600, "minutes": 60}
    unit = next((name for name, length in units.items() if seconds >= 2 * length), "seconds")
    count = seconds / units.get(unit, 1)
    return f"{count:,.{1 if count < 10 else 0}f} {unit}"


def listed(items: Iterable[object], limit: int = 8) -> str:
    """The first few and the last."""
    shown = [str(item) for item in items]
    if len(shown) > limit + 1:  # "(1 more)" would save no room.
        shown = [*shown[: limit - 1], f"({len(shown) - limit:,} more)", shown[-1]]
    return ", ".join(shown)


def quoted(names: Iterable[str], limit: int = 8) -> str:
    """`listed`, for names that may be long, or hold commas and spaces."""
    return listed((repr(_shortened(name)) for name in names), limit)


def _shortened(name: str) -> str:
    return name if len(name) <= _MAX_NAME_LENGTH else f"{name[: _MAX_NAME_LENGTH - 3]}..."
