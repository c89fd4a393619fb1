"""Joining the processes of a run that spans several hosts."""

import os

import jax

from idsam.common.errors import InputError


def join_hosts(coordinator: str | None, num_processes: int | None, process_id: int | None) -> None:
    """Call this before anything touches a device. What is None comes from the cluster."""
    # Under Slurm and Open MPI, JAX gives each process one GPU. An empty list sets no such limit.
    takes_all = _is_alone_on_its_host() and "JAX_LOCAL_DEVICE_IDS" not in os.environ
    try:
        jax.distributed.initialize(
            coordinator, num_processes, process_id, local_device_ids=[] if takes_all else None
        )
    except ValueError as error:
        raise InputError(
            f"The hosts cannot be joined ({error}). Give --coordinator, --num-processes and "
            "--process-id together."
        ) from error


def _is_alone_on_its_host() -> bool:
    # Open MPI comes first, since mpirun may run inside a Slurm job.
    if "OMPI_COMM_WORLD_LOCAL_SIZE" in os.environ:
        return os.environ["OMPI_COMM_WORLD_LOCAL_SIZE"] == "1"
    num_hosts = os.environ.get("SLURM_STEP_NUM_NODES")
    return num_hosts is not None and num_hosts == os.environ.get("SLURM_NTASKS")
