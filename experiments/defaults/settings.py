"""The benchmark's settings, in a half to develop on and a half to confirm on.

No pair of a data set and a model is in both halves, and neither half has an image of the other's
or of the dropout benchmark's.
"""

from dataclasses import dataclass

from experiments.dropout import settings as small

SEEDS = (0, 1, 2)
# The public splits' rows that each half takes: for training and validation, and for the test.
IMAGES = {
    "development": (range(3000, 7000), range(3000, 6000)),
    "confirmation": (range(7000, 11000), range(6000, 9000)),
}


@dataclass(frozen=True)
class Setting:
    half: str
    data: str
    model: str  # "wrn" or "ensnet".
    train_size: int = 1000
    epochs: int = 20
    noisy: bool = False
    augmented: bool = False

    @property
    def name(self) -> str:
        twists = [twist for twist in ("noisy", "augmented") if getattr(self, twist)]
        return "-".join([self.data, self.model, str(self.train_size), *twists])


PICTURES = (
    Setting("development", "fashion_mnist", "wrn", epochs=40),
    Setting("development", "fashion_mnist", "wrn", epochs=40, noisy=True),
    Setting("development", "fashion_mnist", "wrn", train_size=2000, epochs=10, augmented=True),
    Setting("development", "cifar10", "ensnet", augmented=True),
    Setting("development", "mnist", "ensnet"),
    Setting("development", "mnist", "ensnet", noisy=True, augmented=True),
    Setting("confirmation", "cifar10", "wrn", epochs=40),
    Setting("confirmation", "cifar10", "wrn", epochs=40, noisy=True, augmented=True),
    Setting("confirmation", "cifar10", "wrn", train_size=2000, epochs=10, augmented=True),
    Setting("confirmation", "mnist", "wrn", noisy=True),
    Setting("confirmation", "fashion_mnist", "ensnet", augmented=True),
    Setting("confirmation", "fashion_mnist", "ensnet", noisy=True),
)
# The dropout benchmark's tables, with the larger of its two nets.
TABLES = tuple(each for each in small.SETTINGS if each.model == "mlp" and each.width > 32)

AnySetting = Setting | small.Setting
SETTINGS: tuple[AnySetting, ...] = (*PICTURES, *TABLES)
