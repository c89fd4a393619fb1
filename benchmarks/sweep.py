"""A sweep of 30 runs of the `table` config, beside the same sweep by another commit's idsam.

python -m benchmarks.sweep SOURCE LABELS --peer=CHECKOUT

Each side has a fresh process and an empty cache, so its time includes compilation.
"""

import argparse
import json
import os
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import import_idsam_from, measure, spread

SEEDS = 5
VARIED = {"sam.rho": [0.05, 0.1, 0.2], "optimizer.learning_rate": [0.1, 0.03]}


def prepare_sweep(checkout: Path, source: str, labels: str, hidden: int) -> Callable[[], float]:
    import_idsam_from(checkout)
    import idsam
    from idsam.cli.allocator import keep_freed_memory

    keep_freed_memory()  # As the command does.
    config = idsam.load_config("table")
    config.data.update(source=source, labels=labels)
    config.model.hidden = (hidden, hidden)
    sweep = idsam.sweep

    def mean_accuracy() -> float:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["IDSAM_CACHE_DIR"] = f"{folder}/cache"
            sweep(config, f"{folder}/sweep", seeds=SEEDS, vary=VARIED)
            results = (path.read_text() for path in Path(folder).rglob("result.json"))
            return statistics.mean(json.loads(result)["test_accuracy"] for result in results)

    return mean_accuracy


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("source")
    parser.add_argument("labels")
    parser.add_argument("--peer", type=Path, required=True, help="a checkout of another commit")
    parser.add_argument("--hidden", type=int, default=256, help="the width of both hidden layers")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    checkouts = {"ours": Path(__file__).parents[1], "peer": arguments.peer.resolve()}
    task = arguments.source, arguments.labels, arguments.hidden
    ratios = []
    for _ in range(arguments.rounds):
        costs = {name: measure(prepare_sweep, path, *task) for name, path in checkouts.items()}
        for name, (seconds, peak_gb, accuracy) in costs.items():
            print(f"{name}: {seconds:.1f} s, {peak_gb:.2f} GB, mean accuracy {accuracy:.2%}")
        ratios.append(costs["peer"].seconds / costs["ours"].seconds)
    print(f"Speed against the peer: {spread(ratios, 'x')}")
