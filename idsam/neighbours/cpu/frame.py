"""What the kernel's codes stand for, chosen from a sample: the points, or their sketches."""

import math
from dataclasses import dataclass

import numpy as np

from idsam.neighbours import costs
from idsam.neighbours.cpu.sketch import Sample, for_codes, principal_directions, total
from idsam.neighbours.problem import Problem, SearchOptions
from idsam.neighbours.spaces import middle_of, spaced_sample

_WIDTHS = (16, 32, 64, 128, 192, 256)
_ORDERING_AXES = 16
_ROWS_PER_DIRECTION = 8
_PROBE_ROWS, _PROBE_QUERIES = 1024, 48
_CODE_ERROR = 0.015  # The usual rounding error of a code, as a share of its length.


@dataclass(frozen=True)
class CodeFrame:
    """A code is `(point - centre) * scale` rounded, or the sketch of that."""

    centre: np.ndarray
    scale: float
    # Its first columns are principal axes, by which near points are put in one tile. Any others
    # are the directions of the sketch.
    basis: np.ndarray
    num_axes: int
    cost: float  # Of the whole search, as `costs` counts.

    @property
    def is_sketched(self) -> bool:
        return self.basis.shape[1] > self.num_axes

    @property
    def width(self) -> int:
        return self.basis.shape[1] - self.num_axes or len(self.centre)


def lowest_cost(problem: Problem) -> float:
    """If the screen turns out to leave few pairs."""
    widths = [problem.space.shape[1], *_affordable_widths(problem)[:1]]
    return min(costs.by_kernel(problem, width, costs.nearest_so_far(problem)) for width in widths)


def choose_frame(problem: Problem, options: SearchOptions) -> CodeFrame:
    space, features = problem.space, problem.space.shape[1]
    centre, scale = _centre_and_scale(problem)
    rng = np.random.default_rng(0)
    fitting = max(16, options.budget // 8 // (features * space.stored_dtype.itemsize))

    def sample(ids: np.ndarray, count: int) -> Sample:
        chosen = rng.choice(ids, min(count, fitting, len(ids)), replace=False)
        return Sample(space, np.sort(chosen), centre, scale)

    widths = _affordable_widths(problem) if options.path == "auto" else []
    if options.path == "pruned":
        widths = [min(_WIDTHS[3], math.ceil(features / 2))]
    # A basis takes room several times over while it is fitted.
    widths = [width for width in widths if 32 * features * width <= options.budget] or widths[:1]
    directions = np.empty((features, 0), np.float32)
    if widths or costs.ordering_pays(problem, 2 * costs.nearest_so_far(problem)):
        count = max([_ORDERING_AXES, *widths])
        fitted_on = sample(problem.database, _ROWS_PER_DIRECTION * count)
        directions = principal_directions(fitted_on, count)
    widths = sorted({min(width, directions.shape[1]) for width in widths} - {0})
    asking = sample(problem.queries, _PROBE_QUERIES)
    answering = sample(problem.database, min(_PROBE_ROWS, max(64, len(problem.database) // 16)))
    survivors = _survivors(problem, asking, answering, directions, widths)
    by_width = {width: costs.by_kernel(problem, width, left) for width, left in survivors.items()}
    best = min(by_width, key=by_width.__getitem__)
    best = widths[0] if options.path == "pruned" and widths else best
    is_ordered = costs.ordering_pays(problem, survivors[best]) or options.path == "pruned"
    axes = directions[:, : _ORDERING_AXES if is_ordered else 0]
    basis = np.hstack([axes, for_codes(directions[:, :best])] if best in widths else [axes])
    return CodeFrame(centre, scale, basis, axes.shape[1], by_width[best])


def _centre_and_scale(problem: Problem) -> tuple[np.ndarray, float]:
    """Most points then have a length near 1. Any centre and scale would give the same answer."""
    sample = problem.space.scaled(spaced_sample(problem.space, problem.database, 128))
    lengths = np.linalg.norm(sample - middle_of(sample[:: 1 + len(sample) // 16]), axis=1)
    usual = float(np.median(lengths)) or float(lengths.max()) or 1.0
    return sample[lengths <= 4 * usual].mean(axis=0), 2.0 ** -math.frexp(usual)[1]


def _affordable_widths(problem: Problem) -> list[int]:
    """Of the sketches that could save much more than it costs to find out."""
    features = problem.space.shape[1]
    dense = costs.screening(problem, features)

    def cost(width: int) -> float:
        values = _ROWS_PER_DIRECTION * width * features
        fitting = 3 * (values + values * width * costs.FLOAT32_PRODUCT + width**3)
        projecting = costs.num_coded(problem) * features * width * costs.FLOAT32_PRODUCT
        return 8 * fitting + 2 * projecting + costs.screening(problem, width)

    return [width for width in _WIDTHS if 2 * width <= features and cost(width) < dense]


def _survivors(
    problem: Problem, asking: Sample, answering: Sample, directions: np.ndarray, widths: list[int]
) -> dict[int, float]:
    """How many pairs of a query the screen would leave, at each width and at the points' own."""
    spans = ((asking.columns(span), piece) for span, piece in answering.pieces())
    squares = total(_squares(left, right) for left, right in spans)
    is_own = asking.ids[:, None] == answering.ids
    # The sample's nearest stand for those that a query meets while it warms up.
    met, share = costs.nearest_so_far(problem), len(answering.ids) / len(problem.database)
    rank = min(math.ceil(met * share), len(answering.ids))
    limits = np.sqrt(np.sort(np.where(is_own, np.inf, squares[0]).clip(0))[:, rank - 1, None])
    # If those are farther than the true nearest, then fewer pairs survive, but more for each.
    scaling = math.sqrt(met / rank / share)

    def count(squares: np.ndarray) -> float:
        distances, left, right = np.sqrt(squares.clip(0))
        is_left = ~is_own & (distances - _CODE_ERROR * (left + right) <= limits)
        return float(is_left.sum(axis=1).mean()) * scaling

    left, right = asking.times(directions), answering.times(directions)
    sketched = {width: count(_squares(left[:, :width], right[:, :width])) for width in widths}
    return {problem.space.shape[1]: count(squares), **sketched}


def _squares(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For all pairs, roughly: the squares of their distance, of a's length and of b's."""
    left, right = np.vecdot(a, a)[:, None], np.vecdot(b, b)
    return np.stack(np.broadcast_arrays(left + right - 2 * (a @ b.T), left, right))
