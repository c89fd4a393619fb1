"""Names of columns and categories, which people spell in more than one way."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence

LABEL_NAMES = ("label", "labels", "class", "target")
INDEX_NAME = re.compile(r"(?i)unnamed: ?0(\.\d+)?|__index_level_\d+__|level_0|\.\.\.1|row\.?names")
_NUMBERED = r"[\W_]*(id|#|no\.?|nr\.?|num|number|code|code number|name)"
PERSON_NAME = re.compile(
    r"(?i)(patient|mrn|u?subj(ect)?|participant|speaker|person|customer|user|animal|donor)"
    rf"({_NUMBERED})?"
)
ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid|identifier)|id[\W_][a-z]+"
    rf"|(row|case|record|sample|serial|sl|sr|s){_NUMBERED})|.*[a-z](Id|ID)"
)
_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))
FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


def tidy(text: str) -> str:
    """Without what the eye cannot see: spaces at the ends, and how an accent is stored."""
    return " ".join(unicodedata.normalize("NFC", text.translate(_INVISIBLE)).split())


def loose(text: str) -> str:
    """What is left of a name when case, width and spacing do not count."""
    return re.sub(r"^# |[\s_]|\.$", "", unicodedata.normalize("NFKC", text).casefold())


def natural_order(name: str) -> tuple[list[str], str]:
    """A sort key under which V2 comes before V10."""
    parts = re.split(r"([0-9]+)", loose(name))
    return [part.zfill(20) if part.isdigit() else part for part in parts], name


def as_number(text: str) -> float:
    """NaN for a word."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan


def match(
    wanted: Sequence[str], present: Sequence[str], likeness: Callable[[str], str] = loose
) -> list[int | None]:
    """Where each wanted name is: spelt the same, or else as the only one that is spelt alike."""
    exact = {name: position for position, name in enumerate(present)}
    if all(name in exact for name in wanted):
        return [exact[name] for name in wanted]
    alike: dict[str, int | None] = {}
    for name in exact.keys() - set(wanted):
        alike[likeness(name)] = None if likeness(name) in alike else exact[name]
    return [exact[name] if name in exact else alike.get(likeness(name)) for name in wanted]


def spellings(counts: dict[str, int]) -> list[tuple[str, str]]:
    """Each value that is spelt like a more frequent one, with that one."""
    usual: dict[str, str] = {}
    by_frequency = sorted(counts, key=lambda value: -counts[value])
    pairs = [(value, usual.setdefault(loose(value), value)) for value in by_frequency]
    return [(value, other) for value, other in pairs if value != other]


def option(name: str) -> str:
    return f"--{name} (in a config: data.{name})"
