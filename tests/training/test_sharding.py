from unittest import mock

import pytest

from idsam.training import sharding


@pytest.mark.parametrize(
    ("batch_size", "m", "num_devices", "mesh", "num_microbatches"),
    [
        (256, 32, 8, (8, 1), 1),
        (256, 32, 4, (4, 1), 2),
        (64, 32, 8, (2, 4), 1),  # A group spans four devices.
        (64, 32, 3, (2, 1), 1),  # One device stays idle.
        (8, 32, 1, (1, 1), 1),
    ],
)
def test_a_batch_takes_as_many_devices_as_it_divides_over(
    monkeypatch, batch_size, m, num_devices, mesh, num_microbatches
):
    monkeypatch.setattr(sharding, "Mesh", lambda devices, names: devices.shape)
    devices = [mock.Mock(spec=["process_index"], process_index=0) for _ in range(num_devices)]
    plan = sharding.plan_sharding(batch_size, m, devices)
    assert (plan.mesh, plan.num_microbatches) == (mesh, num_microbatches)
