"""Whether a column holds numbers or categories, or is no feature at all."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from idsam.common.progress import progress
from idsam.data.tables.table import Numbers, Table, Texts

MAX_CATEGORIES = 100
NUMBER, CATEGORY = "number", "category"
# Why a column is left out.
LABELS, IGNORED, IDENTIFIER = "the labels", "ignored", "an index or identifier"
DATES, EMPTY, NESTED = "dates or times", "empty", "neither numbers nor text"
FREE_TEXT, ONE_TEXT = "text that differs from row to row", "the same text in every row"
WITH_UNITS = "numbers with units or other text"

_INDEX_NAME = re.compile(r"(?i)unnamed: ?0(\.\d+)?|__index_level_\d+__|level_0|\.\.\.1|row\.?names")
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid|identifier)|id[\W_].*|index|idx|key|#|no\.?|nr\.?|row|serial"
    r"|(row|case|record|sample|subject|patient|customer|user|serial|sl|sr|s)[\W_]*"
    r"(id|no\.?|nr\.?|num|number|code|code number))|.*[a-z](Id|ID)"
)
_DATE_NAME = re.compile(r"(?i)(.*[\W_])?(date|datum|fecha|timestamp)([\W_].*)?|(?-i:.*[a-z]Date)")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|[+-]\d\d:?\d\d)?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|\d{4}年\d\d?月\d\d?日"
    rf"|\d\d?\.?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
)
_DATE = re.compile(rf"({_DAY})([ t]{_TIME})?|{_TIME}", re.IGNORECASE)
# 2000 to 2040, as a spreadsheet counts days and as eight digits.
_RECENT_DAYS = ((36_526, 51_136), (20_000_101, 20_400_101))
# Under a name that says so: from 1927, and in seconds since 1970 too.
_ANY_DAYS = ((10_000, 80_000), (19_270_101, 21_000_101), (5e8, 5e9))
_WITH_UNIT = re.compile(r"[<>~]? ?[-+]?\d+([.,]\d+)? ?\D{1,10}")
_FEW_LEVELS = 30
_FEW_ROWS = 8


class Verdict(NamedTuple):
    kind: str  # NUMBER, CATEGORY, or why the column is left out.
    doubt: str | None = None  # What else a feature may be.


def columns_with_kinds(table: Table) -> Iterator[tuple[int, Verdict, Numbers | None]]:
    """Each column's position and kind, and its numbers if they were read. The user's word wins."""
    given = {table.identifier: IDENTIFIER}
    for setting, kind in {"numbers": NUMBER, "categories": CATEGORY, "ignore": IGNORED}.items():
        given |= dict.fromkeys(table.declared[setting], kind)
    given[table.labels] = LABELS
    for position, name in enumerate(progress(table.names, "Reading columns", unit="column")):
        if table.columns[position].is_nested:
            yield position, Verdict(NESTED), None
        elif given.get(name, NUMBER) != NUMBER:
            yield position, Verdict(given[name]), None
        else:
            numbers = table.parse(position)
            verdict = Verdict(NUMBER) if name in given else _decide(table, position, numbers)
            yield position, verdict, numbers


def _decide(table: Table, position: int, numbers: Numbers) -> Verdict:
    """The kind that a column's name and cells suggest."""
    cells, name = table.cells(position), table.names[position]
    if _INDEX_NAME.fullmatch(name):
        return Verdict(IDENTIFIER)
    if not numbers.is_stray.any() and not cells.is_categorical:
        return _of_numbers(table, position, numbers)
    texts = cells.texts()
    counts = {value: count for value, count in texts.counts().items() if value}
    num_filled = sum(counts.values())
    if not counts:
        return Verdict(EMPTY)
    if _ID_NAME.fullmatch(name) and len(counts) > num_filled / 2:
        return Verdict(IDENTIFIER)
    sample = list(counts)[:: 1 + len(counts) // 100]
    if _mostly_match(_DATE, sample):
        return Verdict(DATES)
    if len(texts.values) == 1:
        return Verdict(ONE_TEXT)
    if not cells.is_categorical and _has_slips(texts, numbers):
        return Verdict(NUMBER)
    is_unique = num_filled >= _FEW_ROWS and len(counts) >= 0.9 * num_filled
    if is_unique or len(counts) > max(MAX_CATEGORIES, num_filled / 2):
        return Verdict(WITH_UNITS if _mostly_match(_WITH_UNIT, sample) else FREE_TEXT)
    if _ID_NAME.fullmatch(name):
        return Verdict(CATEGORY, "identifiers")
    is_mixed = not cells.is_categorical and np.isfinite(numbers.values).mean() > 0.5
    return Verdict(CATEGORY, "numbers with stray text" if is_mixed else None)


def is_identifier_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name) or _INDEX_NAME.fullmatch(name))


def find_identifier(table: Table) -> str | None:
    """A column that names the rows: one that is called so, or else the first."""
    called = [at for at, name in enumerate(table.names) if _ID_NAME.fullmatch(name)]
    called += [at for at, name in enumerate(table.names) if _INDEX_NAME.fullmatch(name)]
    features = {*table.declared["numbers"], *table.declared["categories"], table.labels}
    for position in [*called[:10], 0]:
        if table.names[position] in features or table.columns[position].is_nested:
            continue
        if _decide(table, position, table.parse(position)).kind in (IDENTIFIER, FREE_TEXT):
            return table.names[position]
    return None


def _of_numbers(table: Table, position: int, numbers: Numbers) -> Verdict:
    values = numbers.values[~np.isnan(numbers.values)]
    if not len(values):
        return Verdict(NUMBER if numbers.is_unclear.any() else EMPTY)
    if _DATE_NAME.fullmatch(table.names[position]) and _lie_within(values, _ANY_DAYS):
        return Verdict(DATES)
    if not (values == np.rint(values)).all():
        return Verdict(NUMBER)
    num_distinct = len(np.unique(values))
    if _ID_NAME.fullmatch(table.names[position]):
        is_identifier = num_distinct > len(values) / 2
        return Verdict(IDENTIFIER) if is_identifier else Verdict(NUMBER, "identifiers")
    if num_distinct == len(table) >= _FEW_ROWS:
        steps = np.diff(values)
        if values[0] in (0, 1) and (steps == 1).all():
            return Verdict(IDENTIFIER)
        is_dense = values.max() - values.min() < 1.1 * len(values)
        are_long_codes = values.min() >= 1e8 and values.max() < 10 * values.min()
        if (
            is_dense
            or are_long_codes
            or (position == 0 and (len(values) >= 20 or (steps > 0).all()))
        ):
            return Verdict(NUMBER, "identifiers")
    if table.cells(position).has_leading_zeros():
        is_code = num_distinct <= min(MAX_CATEGORIES, len(values) / 2)
        return Verdict(CATEGORY) if is_code else Verdict(NUMBER, "codes")
    return Verdict(NUMBER, "dates" if _lie_within(values, _RECENT_DAYS) else None)


def _mostly_match(pattern: re.Pattern[str], texts: list[str]) -> bool:
    return 2 * sum(bool(pattern.fullmatch(text)) for text in texts) > len(texts)


def _lie_within(values: np.ndarray, ranges: tuple[tuple[float, float], ...]) -> bool:
    smallest, largest = values.min(), values.max()
    return any(low <= smallest and largest <= high for low, high in ranges)


def _has_slips(texts: Texts, numbers: Numbers) -> bool:
    """Whether these are numbers with stray text, and not levels such as 1, 2, 3+ or codes."""
    is_number = np.isfinite(numbers.values) | numbers.is_unclear
    num_numbers = len(np.unique(texts.codes[is_number]))
    num_words = len(np.unique(texts.codes[numbers.is_stray]))
    if num_numbers <= num_words:
        return False
    values = numbers.values[np.isfinite(numbers.values)]
    if not (values == np.rint(values)).all():
        return True
    share = numbers.is_stray.mean()
    words_recur = numbers.is_stray.sum() >= 3 * num_words and share >= 0.01
    are_levels = num_numbers <= _FEW_LEVELS and words_recur
    are_codes = num_words > 10 and share > 0.1
    return not (are_levels or are_codes)
