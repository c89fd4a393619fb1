"""The parts of a module that train in turn, as EnsNet's trunk and heads do."""

from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax


@jax.tree_util.register_static
@dataclass(frozen=True)
class Phase:
    """A module with a `phases` attribute trains some submodules at a time, in turn."""

    index: int = 0
    is_last: bool = True
    name: str | None = None
    submodules: tuple[str, ...] = ()

    @property
    def keywords(self) -> dict[str, Any]:
        """What tells the module which phase it is in."""
        return {"phase": self.name} if self.name else {}

    def trained(self, params: dict[str, Any]) -> dict[str, Any]:
        return {name: params[name] for name in self.submodules or params}


def phases_of(module: nn.Module) -> list[Phase]:
    named = getattr(module, "phases", {})
    phases = [
        Phase(index, index == len(named) - 1, name, tuple(submodules))
        for index, (name, submodules) in enumerate(named.items())
    ]
    return phases or [Phase()]
