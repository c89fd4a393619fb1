"""What make_v1.py and make_v2.py share. It runs against the release that they record.

Training is deterministic, so a run that ignored its checkpoint and began again would reach the
same losses. To rule that out, the stored runs start from other weights than their seed gives.
"""

import contextlib
import itertools
import json
import signal
from pathlib import Path
from unittest import mock

import jax

from idsam.training.step import Trainer


@contextlib.contextmanager
def unrepeatable(stop_after):
    """Runs start from shrunken weights, and get a SIGTERM during their `stop_after`-th step."""
    real_init, real_step, steps = Trainer.init, Trainer.step, itertools.count(1)

    def init(*arguments):
        state = real_init(*arguments)
        params = jax.tree.map(lambda leaf: 0.7 * leaf, state.variables["params"])
        return state._replace(variables={**state.variables, "params": params})

    def step(*arguments):
        if next(steps) == stop_after:
            signal.raise_signal(signal.SIGTERM)
        return real_step(*arguments)

    patched = mock.patch.multiple(Trainer, init=init, step=step)
    with patched, contextlib.suppress(KeyboardInterrupt):
        yield


def losses(workdir):
    lines = map(json.loads, Path(workdir, "metrics.jsonl").read_text().splitlines())
    return [line["loss"] for line in lines if "loss" in line]
