"""The rules that choose the keep probability within one run."""

from idsam.rules.auto import Auto
from idsam.rules.protocol import Rule
from idsam.rules.thesis import Thesis

RULES: dict[str, Rule] = {
    "thesis": Thesis(),
    "auto": Auto(),
}
