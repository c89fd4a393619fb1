"""The accelerator's path on CPU devices, in one process and in two, against direct subtraction."""

import subprocess
import sys
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import pytest

import idsam
from idsam.neighbours import dispatch
from idsam.neighbours.device import proof, ring, shards
from idsam.neighbours.device.points import Points
from tests.helpers import brute_force, child_environment, free_address, python

RNG = np.random.default_rng(0)
PIXELS = RNG.integers(256, size=(700, 40), dtype=np.uint8)
FLOATS = RNG.normal(1000, 1, (700, 40)).astype(np.float32)


def search(x, k, plan=None, **options):
    """Checks the answer, and that the devices gave it. Returns the uploads and the dispatches."""
    planner = (lambda *_: plan) if plan else shards.plan_shards
    with (
        mock.patch.object(shards, "plan_shards", planner),
        mock.patch.object(shards, "upload", wraps=shards.upload) as upload,
        mock.patch.object(ring, "top_k", wraps=ring.top_k) as meet,
        mock.patch.object(dispatch, "prepared", side_effect=AssertionError("The host searched")),
    ):
        distances, indices = idsam.knn(x, k, path="device", **options)
    expected = brute_force(x, k)
    np.testing.assert_array_equal(indices, expected[1])
    np.testing.assert_allclose(distances, expected[0], rtol=1e-13)
    return sum(len(call.args[1]) for call in upload.call_args_list) / len(x), meet.call_count


def check_resident_and_streamed():
    for x in (PIXELS, FLOATS):
        assert search(x, 5, block_size=64) == (1, 1)
        tiles = 4 // jax.local_device_count()
        # 512 queries and 256 database at a time. Each of the two shards of queries meets three.
        assert search(x, 5, shards.ShardPlan((2 * tiles, 64), (tiles, 64))) == (3, 6)


def test_data_that_fits_is_uploaded_once_and_other_data_is_streamed():
    check_resident_and_streamed()


def test_the_same_on_four_devices():
    code = "from tests.neighbours.test_device import *; check_resident_and_streamed()"
    assert python("-c", code, JAX_NUM_CPU_DEVICES=4).returncode == 0


@pytest.mark.parametrize("x", [PIXELS, FLOATS], ids=["pixels", "floats"])
@pytest.mark.parametrize("k", [1, 20, 100])
def test_tiles_that_are_wide_enough_to_select_by_groups(x, k):
    search(x, k)


def test_squared_distances_beyond_32_bits():
    x = 255 * (np.random.default_rng(0).random((40, 150_000)) < 0.5).astype(np.uint8)
    assert brute_force(x, 1)[0].min() ** 2 > 2**32
    search(x, 3)


def test_close_calls_get_more_candidates_and_then_go_to_the_host():
    def with_equally_far_apart(count):
        return np.vstack([np.eye(100)[:count] / 3, np.random.default_rng(0).random((100, 100))])

    assert search(with_equally_far_apart(40), 5)[1] > 1
    x = with_equally_far_apart(100)
    with mock.patch.object(dispatch, "prepared", wraps=dispatch.prepared) as on_host:
        indices = idsam.knn(x, 5, path="device")[1]
    assert on_host.called
    np.testing.assert_array_equal(indices, brute_force(x, 5)[1])


@pytest.mark.parametrize("x", [PIXELS, FLOATS], ids=["pixels", "floats"])
def test_the_host_neither_converts_nor_measures(x):
    with (
        mock.patch.object(Points, "encoded", side_effect=AssertionError("The host converted")),
        mock.patch.object(proof, "settle_on_host", side_effect=AssertionError("It measured")),
    ):
        search(x, 5, block_size=64)


@pytest.mark.skipif(jax.__version_info__ < (0, 10), reason="A CPU's programs are not kept")
def test_a_second_process_compiles_nothing_for_a_similar_size():
    def programs_after(rows):
        code = (
            "from tests.neighbours.test_device import *; idsam.knn(FLOATS[:{}], 5, path='device')"
        )
        unshared = "import jax; jax.config.update('jax_compilation_cache_dir', None); "
        assert python("-c", unshared + code.format(rows)).returncode == 0
        return sorted(Path("cache/compiled").glob("*-cache"))

    first = programs_after(700)
    assert any("top_k" in program.name for program in first)
    assert programs_after(660) == first


def test_the_budget_is_that_of_the_fullest_device():
    def device(in_use):
        return mock.Mock(memory_stats=lambda: {"bytes_limit": 1000, "bytes_in_use": in_use})

    assert shards.free_bytes([device(100), device(500)], 10**12) == 300
    assert shards.free_bytes(jax.devices("cpu")[:1], 10**12) == 10**12
    assert shards.free_bytes([mock.Mock(memory_stats=lambda: None)], 10**12) == 2**31


@pytest.mark.parametrize("most_rows", [256, 0])
def test_a_card_with_less_room_than_it_claims_gets_smaller_shards(most_rows, caplog):
    upload, sizes = shards.upload, []

    def crowded(points, ids, shape, *more):
        if shape[1] > most_rows:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")
        sizes.append(shape[1])
        return upload(points, ids, shape, *more)

    with mock.patch.object(shards, "upload", crowded):
        indices = idsam.knn(PIXELS, 5, path="device", memory_budget="200MB")[1]
    np.testing.assert_array_equal(indices, brute_force(PIXELS, 5)[1])
    assert "ran out of memory" in caplog.text
    assert bool(sizes) == bool(most_rows)  # With no room at all, the CPU searches.


def test_other_errors_of_a_device_are_not_retried():
    failure = jax.errors.JaxRuntimeError("INTERNAL: The card fell off the bus")
    with mock.patch.object(shards, "upload", side_effect=failure), pytest.raises(type(failure)):
        idsam.knn(PIXELS, 5, path="device")


def check_as_one_of_two_hosts(address, number):
    jax.distributed.initialize(address, 2, number)
    for x in (PIXELS, FLOATS):
        assert search(x, 5, distributed=True, block_size=64) == (1.5, 1)  # Half of the queries.
    # One host has the answer in its cache, and must still take its share.
    if number == 0:
        idsam.knn(PIXELS, 5, cache_dir="cache0")
    search(PIXELS, 5, distributed=True, block_size=64, cache_dir=f"cache{number}")


def test_two_processes_share_one_search():
    code = "from tests.neighbours.test_device import *; check_as_one_of_two_hosts({!r}, {})"
    address, environment = free_address(), child_environment(JAX_NUM_CPU_DEVICES=2)
    commands = ([sys.executable, "-c", code.format(address, number)] for number in (0, 1))
    hosts = [subprocess.Popen(command, env=environment) for command in commands]
    try:
        assert [host.wait(timeout=300) for host in hosts] == [0, 0]
    finally:
        for host in hosts:
            host.kill()
