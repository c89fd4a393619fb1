"""The exact search of real sets beside the fastest peer, for all rows at k=20.

python -m benchmarks.search FOLDER [--sets cifar10 ...] [--earlier=CHECKOUT] [--rounds=3]

The folder holds `cifar10.npz` and `mnist.npz`, and what `benchmarks.search_sets` writes. The peers
race on a few queries. The winner then takes turns with idsam, and answers a `--share` of the
queries, whose time is scaled up. Each turn is a fresh process. Imports, loading and the peers'
conversion to float32 are not timed, nor is loading idsam's kernel.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.harness import import_idsam_from, measure, spread
from benchmarks.search_peers import Timing, peers_for, time_peer

K = 20
SETS = ("cifar10", "mnist", "resnet18", "gpt2", "bert", "minilm", "roberta")
_RACED_SHARE = 0.01


def load(folder: Path, name: str) -> np.ndarray:
    examples = np.load(folder / f"{name}.npz")["x_train"]
    return examples.reshape(len(examples), -1)


def ours(checkout: Path | None, folder: Path, name: str) -> Callable[[], np.ndarray]:
    if checkout:
        import_idsam_from(checkout.resolve())
    from idsam import knn

    x = load(folder, name)
    knn(x[:100], K, path="pruned")
    return lambda: knn(x, K)[0]


def theirs(peers: list[str], folder: Path, name: str, share: float) -> Callable[[], list[Timing]]:
    x = load(folder, name).astype(np.float32, copy=False)
    for library in {"faiss" if "Panorama" in peer else peer for peer in peers}:
        time_peer(library, x[:300], K, None, "euclidean", 1)  # Imports it.
    return lambda: [time_peer(peer, x, K, None, "euclidean", share) for peer in peers]


def fastest_peer(folder: Path, name: str) -> str:
    peers = list(peers_for(load(folder, name).shape[1]))
    timings = measure(theirs, peers, folder, name, _RACED_SHARE).answer
    race = {peer: timing.seconds for peer, timing in zip(peers, timings, strict=True)}
    print(f"{name}:", "; ".join(f"{peer} {seconds:.1f} s" for peer, seconds in race.items()))
    return min(race, key=race.__getitem__)


def compare(folder: Path, name: str, share: float, earlier: Path | None, rounds: int) -> None:
    peer, own, others = fastest_peer(folder, name), [], []
    for _ in range(rounds):  # Taking turns spreads the machine's moods evenly.
        own.append(measure(ours, None, folder, name))
        others += measure(theirs, [peer], folder, name, share).answer
    expected, found = own[0].answer, others[0].distances
    # The peers' float32 loses near distances among the rows' lengths.
    np.testing.assert_allclose(found, expected[:: others[0].step], atol=5e-3 * expected.max())
    ratios = [other.seconds / each.seconds for each, other in zip(own, others, strict=True)]
    print(
        f"{name}: idsam {spread([each.seconds for each in own], ' s')},",
        f"peak {max(each.peak_gb for each in own):.2f} GB;",
        f"{peer} {spread([each.seconds for each in others], ' s')}; {spread(ratios, 'x')}",
        flush=True,
    )
    if earlier:
        before = measure(ours, earlier, folder, name)
        np.testing.assert_allclose(before.answer, expected, rtol=1e-13)
        print(f"{name}: {earlier} {before.seconds:.2f} s, peak {before.peak_gb:.2f} GB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", choices=(*SETS, "digits"), default=SETS)
    parser.add_argument("--share", type=float, default=0.1, help="of the queries, for the peer")
    parser.add_argument("--earlier", type=Path, help="a checkout of another commit, to time too")
    parser.add_argument("--rounds", type=int, default=3)
    options = vars(parser.parse_args())
    for each in options.pop("sets"):
        compare(name=each, **options)
