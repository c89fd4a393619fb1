"""Groups, such as one patient's visits, and those that a supplied test split shares."""

import numpy as np

from idsam.common.arrays import Rows
from idsam.common.phrases import counted
from idsam.data.dataset import Split
from idsam.data.tables.names import PERSON_NAME, loose
from idsam.data.tables.table import IDENTIFIER, is_table

NO_GROUP = -1
HOW_TO_FILL = (
    "If a blank stands for the value above it, set data.blank_groups=above. If each such row is a "
    "group of its own, set data.blank_groups=own."
)


def number_groups(codes: np.ndarray, is_filled: np.ndarray, blank_groups: str | None) -> np.ndarray:
    """Spreadsheets often name a patient in the first of their rows alone."""
    groups = np.where(is_filled, codes, NO_GROUP)
    if blank_groups != "above":
        return groups
    return groups[np.maximum.accumulate(np.where(is_filled, np.arange(len(groups)), 0))]


def doubts_of_blanks(split: Split, name: str) -> list[str]:
    count = 0 if split.groups is None else int((split.groups == NO_GROUP).sum())
    return [f"{name} has {counted(count, 'row')} without a group. {HOW_TO_FILL}"] if count else []


def group_of_each_row(split: Split) -> np.ndarray | None:
    """In a spelling that two files share. A row without a group has ""."""
    if split.groups is None or split.group_names is None:
        return None
    return np.array([*map(loose, split.group_names.tolist()), ""])[split.groups]


def people_in(examples: Rows) -> np.ndarray | None:
    """As `group_of_each_row`, for a table in which each person may have just one row."""
    if not is_table(examples):
        return None
    for name in filter(PERSON_NAME.fullmatch, examples.of_kind(IDENTIFIER)):
        texts = examples.columns[name].texts
        return np.array(list(map(loose, texts.values)))[texts.codes]
    return None
