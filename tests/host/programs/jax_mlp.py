"""A jitted MLP, through whichever plugin JAX finds. Prints the platform if the result agrees with NumPy."""

import jax
import numpy as np

random = np.random.default_rng(0)
x, hidden, output = (random.standard_normal(shape, np.float32) / 4 for shape in [(32, 64), (64, 128), (128, 32)])
result = jax.jit(lambda x, hidden, output: jax.nn.relu(x @ hidden) @ output)(x, hidden, output)
np.testing.assert_allclose(result, np.maximum(x @ hidden, 0) @ output, atol=0.03)
print(result.device.platform)
