"""A user's tests, with a device for each."""

import pytest
import ttnn
from kernels import launch


@pytest.mark.parametrize("name", ["hello", "race", "print_and_fault", "print_and_hang"])
def test_kernel(name):
    device = ttnn.open_device(device_id=0)
    launch(device, name)
    ttnn.synchronize_device(device)
    ttnn.close_device(device)
