"""The one exception for a user's mistake."""

from collections.abc import Collection


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy."""


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value that is not one of `choices`, and list them."""
    if value not in choices:
        raise InputError(f"{name} is {value!r}; choose one of: {', '.join(map(str, choices))}.")
