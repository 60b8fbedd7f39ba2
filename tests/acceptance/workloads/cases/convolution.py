"""Convolution and pooling."""

import reference as ref
import ttnn
from harness import ROW_MAJOR, ULP, compute_config, family


@family(
    "ops",
    {
        "conv2d_3x3": {"image": (1, 16, 16, 32), "filters": 32, "size": 3, "pad": 1, "split": "HEIGHT"},
        "conv2d_strided_block_sharded": {
            "image": (2, 14, 14, 64),
            "filters": 64,
            "size": 3,
            "stride": 2,
            "split": "BLOCK",
        },
    },
    rms=0.15,
)
def conv2d(t, image, filters, size, split, stride=1, pad=0):
    batch, height, width, channels = image
    x, bias = t.uniform(image), t.uniform((1, 1, 1, filters))
    weight = t.weights((filters, channels, size, size), channels * size * size)
    got = ttnn.conv2d(
        input_tensor=t.put(x, layout=ROW_MAJOR),
        weight_tensor=t.host(weight),
        bias_tensor=t.host(bias),
        device=t.device,
        in_channels=channels,
        out_channels=filters,
        batch_size=batch,
        input_height=height,
        input_width=width,
        kernel_size=(size, size),
        stride=(stride, stride),
        padding=(pad, pad),
        conv_config=ttnn.Conv2dConfig(shard_layout=getattr(ttnn.TensorMemoryLayout, f"{split}_SHARDED")),
        compute_config=compute_config(),
    )
    return got, ref.flat(ref.conv2d(x, weight, stride, pad) + bias)


@family(
    "ops",
    {
        "max_pool_3x3": {"op": ttnn.max_pool2d, "want": ref.max_pool, "size": 3, "pad": 1, "dilation": [1, 1]},
        "avg_pool_2x2": {"op": ttnn.avg_pool2d, "want": ref.avg_pool, "size": 2, "pad": 0, "atol": ULP},
    },
)
def pool(t, op, want, size, pad, **more):
    x = t.uniform((1, 16, 16, 32))
    window = {"kernel_size": [size, size], "stride": [2, 2], "padding": [pad, pad], **more}
    got = op(t.put(ref.flat(x), layout=ROW_MAJOR), batch_size=1, input_h=16, input_w=16, channels=32, **window)
    return got, ref.flat(want(x, size, 2, pad))
