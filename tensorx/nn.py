"""The functions of neural networks, with PyTorch's arguments and its order of axes."""

from ._nn.activations import elu, gelu, leaky_relu, relu, silu, softplus
from ._nn.attention import scaled_dot_product_attention
from ._nn.batch_norm import batch_norm
from ._nn.convolution import conv2d
from ._nn.layers import embedding, linear
from ._nn.losses import cross_entropy
from ._nn.norms import layer_norm, rms_norm
from ._nn.pooling import avg_pool2d, max_pool2d
from ._nn.softmax import log_softmax, softmax
from ._random.default import dropout

__all__ = [
    "avg_pool2d",
    "batch_norm",
    "conv2d",
    "cross_entropy",
    "dropout",
    "elu",
    "embedding",
    "gelu",
    "layer_norm",
    "leaky_relu",
    "linear",
    "log_softmax",
    "max_pool2d",
    "relu",
    "rms_norm",
    "scaled_dot_product_attention",
    "silu",
    "softmax",
    "softplus",
]
