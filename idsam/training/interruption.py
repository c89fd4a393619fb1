"""The user's view of the loop: a progress bar, and Ctrl-C or SIGTERM as a request to stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from idsam.common.hosts import on_any_host
from idsam.common.progress import progress


class Monitor(NamedTuple):
    """Runs that train at the same time share one."""

    bar: Any  # It counts the steps of them all.
    stop_request: threading.Event
    shows_means: bool = False

    @classmethod
    def of(cls, bar: Any) -> "Monitor":
        """For work that saves nothing, and so may be interrupted anywhere."""
        return cls(bar, threading.Event())

    def show(self, means: dict[str, float]) -> None:
        if self.shows_means:
            self.bar.set_postfix(means, refresh=False)

    def check(self) -> None:
        """Every host must call this."""
        if on_any_host(self.stop_request.is_set())[0]:
            raise KeyboardInterrupt("The same command resumes.")


@contextmanager
def monitoring(done: int, total: int, shows_means: bool) -> Iterator[Monitor]:
    """A request to stop that the block does not answer is raised after it."""
    with (
        _stop_requests() as stop_request,
        progress(None, "Training", initial=done, total=total, unit="step") as bar,
    ):
        monitor = Monitor(bar, stop_request, shows_means)
        yield monitor
    monitor.check()


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """An event that the first signal sets. A second Ctrl-C interrupts at once."""
    requested = threading.Event()

    def request(number: int, _: object) -> None:
        if requested.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        requested.set()

    # Python delivers signals to the main thread alone.
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    previous = {number: signal.signal(number, request) for number in numbers}
    try:
        yield requested
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
