"""From raw rows to neighbourhoods: drop exact copies, search, and remember the answer."""

import functools
import logging
from dataclasses import dataclass

import numpy as np

from idsam.common.arrays import Rows, row_size
from idsam.dimension.calibration.summary import NUM_NEIGHBOURS
from idsam.dimension.estimators.protocol import Nearest
from idsam.neighbours.cache import Folder, Neighbours, cache_file, cached, content_name
from idsam.neighbours.copies import row_digests
from idsam.neighbours.knn import TooFewPointsError, load, search_rows
from idsam.neighbours.problem import SearchOptions
from idsam.neighbours.selection import Selection
from idsam.neighbours.spaces import Directions, space_of

log = logging.getLogger(__name__)

# A search this wide costs little more, serves every usual k, and can see past near-copies.
_MIN_WIDTH = NUM_NEIGHBOURS
_SAME_DIRECTION = 2.0**-23  # Unit vectors this close differ only by rounding to float32.


@dataclass(frozen=True)
class SampleOptions:
    """How every sample is searched."""

    k: int
    metric: str
    anchors: int | None
    seed: int
    budget: int
    cache_dir: Folder | None
    distributed: bool


@dataclass(frozen=True)
class Distinct:
    """A selection's rows, with each set of exact copies reduced to its first."""

    positions: np.ndarray
    stand_ins: np.ndarray  # For each row of the selection, its equal's place in `positions`.
    content: bytes  # Names the whole selection in the cache.


@dataclass(frozen=True)
class Searched:
    """The neighbourhoods in one sample."""

    stand_ins: np.ndarray  # For each row of the sample, the position of its equal in `parts[-1]`.
    queries: np.ndarray  # Positions in `parts[-1]`.
    distances: np.ndarray  # Under the cosine metric, the straight ones between unit vectors.
    indices: np.ndarray  # Positions in `parts[0]`.
    parts: tuple[Selection, ...]  # The distinct rows of any reference, then those of the sample.
    options: SampleOptions

    @property
    def num_samples(self) -> int:
        """Copies included."""
        return len(self.stand_ins)

    @property
    def num_duplicates(self) -> int:
        return self.num_samples - len(self.parts[-1])

    @property
    def has_reference(self) -> bool:
        return len(self.parts) > 1

    @property
    def is_plain(self) -> bool:
        """Whether these are the Euclidean neighbours within the sample itself."""
        return not _variant(self.parts, self.options)

    def nearest(self, k: int) -> Nearest:
        return Nearest(
            distances=self.distances[:, :k],
            indices=self.indices[:, :k],
            centres=_start_of_sample(self.parts) + self.queries,
            num_candidates=len(self.parts[0]),
            num_features=row_size(self.parts[0].array),
            points=self._points,
            max_bytes=self.options.budget // 8,
        )

    def _points(self, candidates: np.ndarray, queries: np.ndarray) -> Rows:
        parts = self.parts[0].subset(candidates), self.parts[-1].subset(self.queries[queries])
        max_bytes = self.options.budget // 8
        return space_of(self.options.metric, *(part.loaded(max_bytes) for part in parts))


def search_sample(
    sample: Selection, reference: Selection | None, options: SampleOptions, *, keeps_rows: bool
) -> Searched:
    """Find at least `options.k` neighbours for the distinct rows of a sample.

    With `keeps_rows`, rows that had to be decoded stay at hand for the estimators that read them.
    """
    sources = [sample] if reference is None else [reference, sample]
    limits = SearchOptions(options.budget, is_shared=options.distributed)
    loaded, limits = load(sources, options.metric, limits)
    distinct = [_distinct(part, options.metric) for part in loaded]
    firsts = [each.positions for each in distinct]
    parts = tuple(map(Selection.subset, loaded, firsts))
    if len(parts[0]) <= options.k:
        raise TooFewPointsError(
            f"Only n={len(parts[0])} of the {len(sources[0])} rows "
            f"{'' if reference is None else 'of the reference '}are distinct, and k={options.k} "
            f"needs at least {options.k + 1}. Lower k, or give more varied data."
        )
    shuffled = np.random.default_rng(options.seed).permutation(len(parts[-1]))
    queries = np.sort(shuffled[: options.anchors])
    width = min(max(options.k, _MIN_WIDTH), len(parts[0]) - 1)
    file = None
    if options.cache_dir is not None:
        contents = [each.content for each in distinct]
        file = cache_file(options.cache_dir, *contents, queries.tobytes(), _variant(parts, options))
    search = functools.partial(_search, parts, queries, width, options.metric, limits)
    distances, indices = cached(file, width, search, options.distributed)
    kept = parts if keeps_rows else tuple(map(Selection.subset, sources, firsts))
    return Searched(distinct[-1].stand_ins, queries, distances, indices, kept, options)


def _distinct(part: Selection, metric: str) -> Distinct:
    digests = row_digests(part.array, part.rows)
    content = content_name(part.array, digests)
    if metric == "cosine":  # A multiple of a row is a copy of it.
        digests = row_digests(Directions(part), np.arange(len(part)), rounded_to=np.float32)
    _, first, group = np.unique(digests, return_index=True, return_inverse=True)
    positions = np.sort(first)
    return Distinct(positions, np.searchsorted(positions, first[group]), content)


def _variant(parts: tuple[Selection, ...], options: SampleOptions) -> bytes:
    """What sets a search apart, in the cache, from the plain search of the same rows."""
    is_plain = options.metric == "euclidean" and len(parts) == 1
    return b"" if is_plain else f"{options.metric}, from {_start_of_sample(parts)}".encode()


def _start_of_sample(parts: tuple[Selection, ...]) -> int:
    return sum(map(len, parts[:-1]))


def _search(
    parts: tuple[Selection, ...],
    queries: np.ndarray,
    width: int,
    metric: str,
    limits: SearchOptions,
) -> Neighbours:
    log.info("Searching for %d neighbours among %s rows", width, f"{len(parts[0]):,}")
    if len(parts) == 1:
        space = space_of(metric, *parts)
        _, squared, indices = search_rows(space, queries, len(space), width, limits)
        return np.sqrt(squared, out=squared), indices
    reference, sample = parts
    space, asked = space_of(metric, reference, sample.subset(queries)), np.arange(len(queries))
    _, squared, indices = search_rows(
        space, len(reference) + asked, len(reference), width + 1, limits
    )
    # A row's own copy in the reference is no neighbour of it.
    has_copy = squared[:, :1] <= (_SAME_DIRECTION**2 if metric == "cosine" else 0)
    places = asked[:, None], np.arange(width) + has_copy
    return np.sqrt(squared[places]), indices[places]
