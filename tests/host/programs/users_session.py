"""A user's tests that share one device, and leave it to later tests to wait for their launches."""

import pytest
import ttnn
from kernels import launch

KERNELS = ["race", "hello", "race", "print_and_fault", "hello"]


@pytest.fixture(scope="session")
def device():
    device = ttnn.open_device(device_id=0)
    yield device
    ttnn.close_device(device)


@pytest.mark.parametrize("nth", range(len(KERNELS)))
def test_kernel(device, nth):
    launch(device, KERNELS[nth])


def test_that_closes_the_device(device):
    ttnn.close_device(device)
