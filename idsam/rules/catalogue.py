"""The rules that `dropout.rule` can name."""

from idsam.rules.auto import Auto
from idsam.rules.protocol import Rule
from idsam.rules.search import Search
from idsam.rules.thesis import Thesis

RULES: dict[str, Rule] = {
    "thesis": Thesis(),
    "search": Search(),
    "auto": Auto(),
}
