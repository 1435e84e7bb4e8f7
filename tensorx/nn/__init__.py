"""The functions of neural networks, with PyTorch's arguments and its order of axes."""

from .._ops.softmax import log_softmax, softmax
from .._runtime.hints.attributes import explain_module as _explain_module
from ..random._default import dropout
from ._activations import elu, gelu, leaky_relu, relu, silu, softplus
from ._attention import scaled_dot_product_attention
from ._batch_norm import batch_norm
from ._convolution import conv2d
from ._layers import embedding, linear
from ._losses import cross_entropy
from ._norms import layer_norm, rms_norm
from ._pooling import avg_pool2d, max_pool2d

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

_explain_module(globals())
