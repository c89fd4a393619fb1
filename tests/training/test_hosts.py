"""Which GPUs a process takes, as JAX settles it from a cluster's variables."""

from unittest import mock

import pytest
from jax._src import distributed

from idsam.training.hosts import join_hosts

SLURM = {"SLURM_JOB_ID": 1, "SLURM_STEP_NODELIST": "localhost", "SLURM_STEP_NUM_NODES": 2}
TASK_PER_HOST = SLURM | {"SLURM_NTASKS": 2, "SLURM_PROCID": 1, "SLURM_LOCALID": 0}
TASK_PER_GPU = SLURM | {"SLURM_NTASKS": 16, "SLURM_PROCID": 11, "SLURM_LOCALID": 3}


@pytest.mark.parametrize(
    ("variables", "limits"),
    [
        (TASK_PER_HOST, set()),
        (TASK_PER_GPU, {"3"}),
        (TASK_PER_HOST | {"JAX_LOCAL_DEVICE_IDS": "0,1"}, {"0,1"}),
    ],
)
def test_a_task_that_is_alone_on_its_host_takes_every_gpu(monkeypatch, variables, limits):
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    # JAX's own logic runs, but it opens no connection and changes none of this process's state.
    monkeypatch.setattr(distributed, "_jax", mock.MagicMock())
    monkeypatch.setattr(distributed, "global_state", distributed.State())
    monkeypatch.setattr(distributed.xla_bridge, "backends_are_initialized", lambda: False)
    with mock.patch.object(distributed.config, "update") as update:
        join_hosts(None, None, None)
    assert distributed.global_state.process_id == variables["SLURM_PROCID"]
    changes = (call.args for call in update.call_args_list)
    assert {value for name, value in changes if name == "jax_cuda_visible_devices"} == limits
