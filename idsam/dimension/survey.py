"""From raw rows to neighbourhoods: sample, drop exact copies, search, and remember the answer."""

import hashlib
import logging
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from idsam.common.arrays import Rows, blocks, check_finite, materialise
from idsam.common.storage import CACHE_VERSION, replacing
from idsam.neighbours.knn import TooFewPointsError, search_rows

log = logging.getLogger(__name__)

# A search this wide costs little more, serves every usual k, and can see past near-copies.
_MIN_WIDTH = 20


@dataclass(frozen=True)
class Survey:
    """The neighbourhoods in one sample."""

    num_samples: int  # Copies included.
    rows: np.ndarray  # The data's rows that were searched: the first of each set of copies.
    stand_ins: np.ndarray  # For each row of the sample, the position of its equal in `rows`.
    queries: np.ndarray  # Positions in `rows`, as are `indices`.
    distances: np.ndarray
    indices: np.ndarray

    @property
    def num_duplicates(self) -> int:
        return self.num_samples - len(self.rows)


def survey(
    array: Rows,
    sample: np.ndarray,
    k: int,
    *,
    anchors: int | None,
    seed: int,
    budget: int,
    cache_dir: Path | None,
) -> Survey:
    """Find at least `k` neighbours for the distinct rows of `array[sample]`."""
    num_queries = min(anchors or len(sample), len(sample))
    positions = sample
    if not isinstance(array, np.ndarray):
        array, positions = materialise(array, sample, budget // 4), np.arange(len(sample))
    digests = _row_digests(array, positions)
    _, first, group = np.unique(digests, return_index=True, return_inverse=True)
    distinct = np.sort(first)
    if len(distinct) <= k:
        raise TooFewPointsError(
            f"Only n={len(distinct)} of the {len(sample)} rows are distinct, and k={k} needs at "
            f"least {k + 1}. Lower k, or give more varied data."
        )
    queries = np.sort(np.random.default_rng(seed).permutation(len(distinct))[:num_queries])
    key = hashlib.sha256(array.dtype.name.encode() + digests.tobytes() + queries.tobytes())
    file = cache_dir and cache_dir / f"neighbours-v{CACHE_VERSION}" / f"{key.hexdigest()}.npz"
    width = min(max(k, _MIN_WIDTH), len(distinct) - 1)
    found = _recall(file, width) if file else None
    if found is None:
        log.info("Searching for %d neighbours among %s rows", width, f"{len(distinct):,}")
        found = search_rows(array, positions[distinct], queries, width, budget)
        if file:
            _remember(file, *found)
    stand_ins = np.searchsorted(distinct, first[group])
    return Survey(len(sample), sample[distinct], stand_ins, queries, *found)


def _row_digests(array: Rows, rows: np.ndarray) -> np.ndarray:
    digests = np.empty(len(rows), "V16")
    for place, block in blocks(array, rows, "Looking for copies"):
        check_finite(block, rows[place])
        if block.dtype.kind == "f":
            block += 0  # Turns -0.0 into 0.0.
        flat = block.reshape(len(block), -1)
        digests[place] = [hashlib.sha256(row.data).digest()[:16] for row in flat]
    return digests


def _recall(file: Path, width: int) -> tuple[np.ndarray, np.ndarray] | None:
    if not file.exists():
        return None
    try:
        with np.load(file) as stored:
            distances, indices = stored["distances"], stored["indices"].astype(np.int64)
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile) as error:
        log.warning("The cached search %s is damaged (%s); searching again", file, error)
        return None
    if distances.shape[1] < width:
        return None
    log.info("Using the cached search of this data")
    return distances[:, :width], indices[:, :width]


def _remember(file: Path, distances: np.ndarray, indices: np.ndarray) -> None:
    try:
        with replacing(file) as out:
            np.savez(
                out,
                format_version=CACHE_VERSION,
                distances=distances,
                indices=indices.astype(np.int32),
            )
    except OSError as error:  # The answer is worth more than its copy.
        log.warning("The search could not be cached in %s: %s", file.parent, error)
