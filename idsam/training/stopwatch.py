"""How long a run takes. Nothing here is part of the state, which resumes bit for bit."""

import time


class Stopwatch:
    def __init__(self, batch_size: int, step: int, seconds: float = 0) -> None:
        """The run stands at `step`, and its earlier starts took `seconds`."""
        self._batch_size, self._began = batch_size, time.monotonic() - seconds
        self._lap_step, self._lap_seconds = step, seconds
        self._steady_steps, self._steady_seconds = 0, 0.0

    @property
    def seconds(self) -> float:
        """With compiling and evaluating."""
        return time.monotonic() - self._began

    @property
    def seconds_per_step(self) -> float | None:
        return self._steady_seconds / self._steady_steps if self._steady_steps else None

    def count(self, steps: int, seconds: float) -> None:
        """Steps in which nothing was compiled."""
        self._steady_steps += steps
        self._steady_seconds += seconds

    def lap(self, step: int) -> dict[str, float]:
        """For a log line: the seconds so far, and the speed since the line before."""
        seconds, examples = self.seconds, (step - self._lap_step) * self._batch_size
        speed = examples / max(seconds - self._lap_seconds, 1e-9)
        self._lap_step, self._lap_seconds = step, seconds
        return {"seconds": seconds, "examples_per_second": speed}

    def totals(self, step: int, total_steps: int) -> dict[str, float | None]:
        """For the result of a run that ends at `step`."""
        seconds, steady = self.seconds, self.seconds_per_step
        steps_left = total_steps - step
        return {
            "seconds": seconds,
            "examples_per_second": self._batch_size / (steady or seconds / step),
            "projected_seconds": seconds + steps_left * steady if steady and steps_left else None,
        }
