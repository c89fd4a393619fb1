"""The benchmark's settings, and their split by data set into development and confirmation."""

from dataclasses import dataclass

GRID = (1.0, 0.9, 0.8, 0.7, 0.5, 0.3)
SEEDS = (0, 1, 2)
LABEL_NOISE = 0.3  # The share of training and validation labels that are drawn at random.
SMOOTHING = 0.1

# Each table's file, label column and larger width. Thousands of columns get the cheaper net.
TABLES = {
    "tox_171": ("tox_171.npz", "y", 128),
    "lymphoma": ("lymphoma.npz", "y", 128),
    "arcene": ("arcene.npz", "y", 128),
    "pcmac": ("pcmac.npz", "y", 128),
    "orl": ("orl.npz", "y", 256),
    "madelon": ("madelon.npz", "y", 256),
    "ionosphere": ("ionosphere.csv", "Class", 256),
    "soybean": ("soybean.csv", "Class", 256),
    "letters": ("letters.csv", "lettr", 256),
    "diabetes": ("diabetes.csv", "diabetes", 256),
    "prostate_ge": ("prostate_ge.npz", "y", 128),
    "colon": ("colon.npz", "y", 128),
    "basehock": ("basehock.npz", "y", 128),
    "coil20": ("coil20.npz", "y", 256),
    "isolet": ("isolet.npz", "y", 256),
    "dna": ("dna.csv", "Class", 256),
    "vowel": ("vowel.csv", "Class", 256),
    "votes": ("votes.csv", "Class", 256),
    "glass": ("glass.csv", "Type", 256),
}
DEVELOPMENT = (
    *("tox_171", "lymphoma", "arcene", "pcmac", "orl", "madelon"),
    *("ionosphere", "soybean", "letters", "diabetes", "fashion_mnist"),
)
HALVES = ("development", "confirmation")


@dataclass(frozen=True)
class Setting:
    data: str
    model: str  # "mlp", "wrn" or "ensnet".
    width: int = 0  # Of the MLP's two hidden layers.
    train_size: int = 384  # At most.
    noisy: bool = False
    smoothed: bool = False
    augmented: bool = False

    @property
    def half(self) -> str:
        return "development" if self.data in DEVELOPMENT else "confirmation"

    @property
    def name(self) -> str:
        twists = [twist for twist in ("noisy", "smoothed", "augmented") if getattr(self, twist)]
        return "-".join(
            [self.data, f"{self.model}{self.width or ''}", str(self.train_size), *twists]
        )


SETTINGS = (
    Setting("fashion_mnist", "wrn"),
    Setting("fashion_mnist", "wrn", noisy=True),
    Setting("fashion_mnist", "wrn", smoothed=True, augmented=True),
    Setting("fashion_mnist", "ensnet"),
    Setting("cifar10", "wrn"),
    Setting("cifar10", "wrn", smoothed=True, augmented=True),
    Setting("mnist", "wrn", noisy=True),
    Setting("mnist", "ensnet"),
    *(
        Setting(name, "mlp", width)
        for name, (_, _, larger_width) in TABLES.items()
        for width in (32, larger_width)
    ),
    *(Setting(name, "mlp", 256, noisy=True) for name in ("soybean", "letters", "dna", "vowel")),
    *(Setting(name, "mlp", 256, smoothed=True) for name in ("ionosphere", "glass")),
    *(Setting(name, "mlp", 256, train_size=1536) for name in ("letters", "dna")),
)
