"""What every preprocessor does: it is fitted on the training rows, stored, and applied to all."""

from typing import Any, NamedTuple, Protocol

from idsam.common.arrays import Rows


class Scaling(NamedTuple):
    """The part that runs on the device. The defaults change nothing.

    `(value - black) * gain` is a picture's level from 0 to 255, on which augmentation works;
    `mean` and `std` are of those levels.
    """

    black: Any = 0.0
    gain: Any = 1.0
    mean: Any = 0.0
    std: Any = 1.0


class Preprocessor(Protocol):
    """One that a run stores is a frozen dataclass of plain numbers and text.

    Its class method `fit(examples, rows, ...)` learns from `examples[rows]` alone.
    """

    def prepare(self, examples: Rows, name: str) -> Rows:
        """Any examples in the training rows' form, on the host. Messages call them `name`."""

    def doubt_of_range(self, examples: Rows, name: str) -> str | None:
        """Sentences that say why new examples seem to be in other units, if they do."""

    @property
    def scaling(self) -> Scaling: ...
