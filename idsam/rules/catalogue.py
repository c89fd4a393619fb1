"""The rules that `dropout.rule` can name."""

from idsam.rules.protocol import Rule
from idsam.rules.thesis import Thesis

RULES: dict[str, Rule] = {
    "thesis": Thesis(),
}
