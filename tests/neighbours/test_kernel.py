"""The fused kernel: its bound, its forms, its cache and its threads."""

import logging
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import llvmlite.binding as llvm
import numpy as np
import pytest
import threadpoolctl
from llvmlite import ir

import idsam
from idsam.neighbours.cpu import compiling, instructions
from idsam.neighbours.cpu.instructions import FORMS
from tests.helpers import brute_force, child_environment, python
from tests.neighbours import hard_cases

CHECK = """
from tests.neighbours import emulation, hard_cases
{before}
for seed in range(33):
    hard_cases.check(seed, ("dense", "pruned"), ["float32"])
from idsam.neighbours.cpu.compiling import FORM_NAME
print(FORM_NAME)
"""
SMALL_SEARCH = "import idsam; print(idsam.knn([[0.5], [1], [3]], 1, path='dense')[1].ravel())"
# A CPU that takes each form, and the instruction that its loop must hold.
TARGETS = {
    "avx512vnni": ("x86_64", "cascadelake", r"vpdpbusd\s.*zmm"),
    "avx512": ("x86_64", "skylake-avx512", r"vpmaddubsw\s.*zmm"),
    "avxvnni": ("x86_64", "alderlake", r"vpdpbusd\s.*ymm"),
    "avx2": ("x86_64", "haswell", r"vpmaddubsw\s.*ymm"),
    "dotprod": ("aarch64", "apple-m1", r"sdot\s"),
    "portable": ("aarch64", "generic", r"smull"),
}


@pytest.mark.parametrize("seed", range(66))
def test_data_made_to_break_the_bound(seed):
    hard_cases.check(seed, ("dense", "pruned", "products", "tree"))


@pytest.mark.parametrize("form", [name for name in FORMS if name != compiling.FORM_NAME])
def test_each_other_form_that_this_cpu_can_run(form):
    if not set(FORMS[form].needs) <= set(compiling.FEATURES):
        pytest.skip(f"This CPU cannot run {form}")
    features = ",".join(f"+{each}" for each in FORMS[form].needs)
    done = python(
        "-c", CHECK.format(before=""), NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES=features
    )
    assert done.stdout.strip() == form


@pytest.mark.slow
@pytest.mark.parametrize("form", ["avx512vnni", "avx512", "avxvnni", "dotprod"])
def test_each_form_with_its_instruction_emulated(form):
    code = CHECK.format(before=f"emulation.pretend({form!r})")
    assert python("-c", code, NUMBA_CACHE_DIR=Path("numba").resolve()).stdout.strip() == form


@pytest.mark.parametrize("form", FORMS)
def test_each_form_compiles_to_its_instruction(form):
    architecture, cpu, instruction = TARGETS[form]
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    try:
        target = llvm.Target.from_triple(f"{architecture}-unknown-linux-gnu")
    except RuntimeError:
        pytest.skip(f"This llvmlite cannot compile for {architecture}")
    words, floats, size = ir.IntType(32).as_pointer(), ir.FloatType().as_pointer(), ir.IntType(64)
    signature = ir.FunctionType(ir.IntType(32), [*[words, floats, floats] * 2, size, size, words])
    function = ir.Function(module := ir.Module(), signature, "screen")
    builder, given = ir.IRBuilder(function.append_basic_block()), function.args
    sides = instructions.Operand(*given[:3]), instructions.Operand(*given[3:6])
    builder.ret(instructions.emit_screen(builder, FORMS[form], *sides, given[6:8], given[8]))
    parsed = llvm.parse_assembly(str(module))
    parsed.verify()
    assert re.search(instruction, target.create_target_machine(cpu=cpu).emit_assembly(parsed))


def test_an_apple_cpu_has_the_dot_product_though_llvm_may_list_no_features():
    assert instructions.best_form("apple-m2", []) == "dotprod"
    assert instructions.best_form("generic", []) == "portable"


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_the_longest_codes_do_not_overflow(dtype):
    rng = np.random.default_rng(0)
    x = (rng.random((24, 300_000)) < 0.02) ^ (np.arange(24) % 2 == 0)[:, None]
    x = (255 * x).astype(dtype)
    np.testing.assert_array_equal(idsam.knn(x, 3, path="dense")[1], brute_force(x, 3)[1])


@pytest.mark.parametrize("path", ["dense", "pruned"])
@pytest.mark.parametrize("budget", ["350KB", "600KB"])  # The larger one has room to keep codes.
@pytest.mark.parametrize("queries", [None, np.arange(0, 500, 2)])
def test_shards_of_a_file_give_the_same_answer(path, budget, queries, caplog):
    caplog.set_level(logging.DEBUG, "idsam")
    x = hard_cases.low_rank(np.random.default_rng(0), (500, 120))
    np.save("x.npy", x)
    mapped = np.load("x.npy", mmap_mode="r")
    found = idsam.knn(mapped, 5, queries=queries, path=path, memory_budget=budget)
    assert int(re.search(r"in (\d+) shards", caplog.text)[1]) > 2
    distances, indices = (each[:: 1 if queries is None else 2] for each in brute_force(x, 5))
    np.testing.assert_array_equal(found[1], indices)
    np.testing.assert_allclose(found[0], distances, rtol=1e-13)


def test_many_threads_lose_no_candidate(monkeypatch):
    x = np.random.default_rng(0).normal(size=(1500, 20)).astype(np.float32)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(12), raising=False)
    np.testing.assert_array_equal(idsam.knn(x, 30, path="dense")[1], brute_force(x, 30)[1])


def test_searches_at_the_same_time_leave_blas_as_it_was():
    x, before = np.random.default_rng(0).normal(size=(1500, 20)), threadpoolctl.threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda k: idsam.knn(x, k, path="products"), range(1, 9)))
    assert threadpoolctl.threadpool_info() == before


def test_a_small_search_imports_neither_jax_nor_numba():
    code = """
import sys, numpy, idsam
x = numpy.random.default_rng(0).normal(size=(2000, 50))
idsam.knn(x, 20, cache_dir="cache"), idsam.Index(x).search(x[0]), idsam.intrinsic_dimension(x)
print(*{"jax", "numba", "llvmlite"} & set(sys.modules))
"""
    assert python("-c", code).stdout.strip() == ""


@pytest.mark.slow
def test_the_kernel_is_compiled_once():
    variables = {"NUMBA_CACHE_DIR": Path("numba").resolve(), "NUMBA_DEBUG_CACHE": 1}
    first, second = (python("-c", SMALL_SEARCH, **variables).stdout for _ in range(2))
    assert first.count("data saved") == second.count("data loaded") > 0
    assert "data saved" not in second


@pytest.mark.slow
@pytest.mark.parametrize("failing", ["tempfile.TemporaryFile", "os.replace"])
def test_a_cache_that_cannot_be_written_does_no_harm(failing):
    """The first is how Numba finds a writable folder, and the second how it ends a write."""
    code = f"""
import numba, unittest.mock
unittest.mock.patch({failing!r}, side_effect=OSError(28, "No space")).start()
{SMALL_SEARCH}
"""
    assert python("-c", code, NUMBA_CACHE_DIR=Path("numba").resolve()).stdout.strip() == "[1 0 1]"
    assert not list(Path().rglob("*.nbc"))


@pytest.mark.skipif(sys.platform == "win32", reason="It has no such signal")
def test_a_long_search_shows_progress_and_stops_at_ctrl_c():
    code = """
import signal, numpy, idsam
signal.signal(signal.SIGINT, signal.default_int_handler)
idsam.knn(numpy.random.default_rng(0).random((3_000_000, 12), "float32"), 1, path="dense")
"""
    command = [sys.executable, "-c", code]
    with subprocess.Popen(command, env=child_environment(), stderr=subprocess.PIPE) as search:
        try:
            shown = b""
            while b"Searching" not in shown and (more := search.stderr.read1()):
                shown += more
            search.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in search.communicate(timeout=60)[1]
        finally:
            search.kill()
