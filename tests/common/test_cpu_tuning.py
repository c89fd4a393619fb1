from unittest import mock

import jax
import numpy as np
import pytest

from idsam.common import cpu_tuning
from idsam.common.cpu_tuning import tuned_jit


def convolve(images, kernel):
    return jax.lax.conv(images, kernel, (1, 1), "SAME").sum(axis=(1, 2, 3))


@pytest.mark.parametrize("name", ["SHORT_LOOPS", "THREADED_CONVOLUTIONS", "RUN_ONCE", "unknown"])
def test_options_leave_the_result_alone_even_if_xla_lacks_them(name):
    program = tuned_jit(convolve, getattr(cpu_tuning, name, {"xla_no_such_option": True}))
    found = program(np.ones((2, 4, 8, 8), np.float32), np.ones((5, 4, 3, 3), np.float32))
    # Along a side of 8, a kernel of 3 covers 22 pixels in all.
    np.testing.assert_array_equal(found, [5 * 4 * 22**2] * 2)


def test_known_options_reach_the_compiler():
    with mock.patch.object(jax, "jit", wraps=jax.jit) as jit:
        assert tuned_jit(lambda x: x + 1, cpu_tuning.RUN_ONCE)(1) == 2
    assert jit.call_args.kwargs["compiler_options"] == cpu_tuning.RUN_ONCE
