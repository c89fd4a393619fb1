"""What stands beside a calibrated estimate, in the command's text and in the library's log."""

import logging

from idsam.dimension.calibration.readings import Reading
from idsam.dimension.estimators.protocol import AtScale
from idsam.dimension.neighbourhoods import IntrinsicDimension

log = logging.getLogger(__name__)

_NOTABLE_NOISE = 0.01


def warn_of_other_readings(result: IntrinsicDimension, prefix: str = "") -> None:
    """Of all that the one number `result.value` leaves out."""
    if result.reason and result.at_scale:
        log.warning(
            "%sNo one dimension holds, and %.1f is only a guess. %s %s",
            *(prefix, result.value, result.reason, describe_scale(result.at_scale)),
        )
    if len(result.readings) > 1:
        listed = "; ".join(map(describe_reading, result.readings))
        more = describe_parts(result.num_parts, len(result.readings))
        log.warning("%sThe data has several readings: %s. %s", prefix, listed, more)


def describe_reading(reading: Reading) -> str:
    low, high = reading.interval
    words = [f"{reading.value:.2f} ({low:.2f} to {high:.2f})"]
    if reading.share < 1:
        words.append(f"for {reading.share:.0%} of the points")
    if not reading.holds:
        words.append("as a guess")
    if reading.kind != "shape":
        words.append(f"at {reading.kind} scales")
    if reading.noise_share >= _NOTABLE_NOISE:
        words.append(f"with {reading.noise_share:.0%} of the variance set aside as noise")
    return " ".join(words)


def describe_scale(found: AtScale) -> str:
    bounds = " ({:.2f} to {:.2f})".format(*found.interval) if found.interval else ""
    return (
        f"A figure to report is mle = {found.value:.2f}{bounds}, at k={found.k} among "
        f"{found.num_points:,} points, which is a distance of {found.distance:.4g}."
    )


def describe_parts(num_parts: int, num_readings: int) -> str:
    if num_parts <= num_readings:
        return ""
    return f"It has {num_parts} parts, and these are the largest. The local values show them all."
