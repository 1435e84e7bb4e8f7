"""Lists the kernels that the operations ask for, through a driver that runs nothing."""

import contextlib
import ctypes
import itertools
from types import SimpleNamespace

from cases import elementwise, reductions
from support import DTYPES, FLOATS

import tensorx as tx
from tensorx._backends.cuda.backend import CudaBackend
from tensorx._backends.cuda.driver import Properties
from tensorx._core import Device, semiring_product

DEVICE_MEMORY = 1 << 60  # where the made-up addresses begin


class Recorder:
    def __init__(self, architecture):
        self.architecture, self.sources = architecture, {}
        self.addresses = itertools.count(DEVICE_MEMORY, 1 << 32)

    def properties(self, _device):
        return Properties("none", self.architecture, 0)

    def load(self, _device, name, source, _shared_bytes):
        self.sources[name] = source
        return lambda *_launch: None

    def allocate(self, _device, _nbytes):
        return SimpleNamespace(ptr=next(self.addresses))

    def copy(self, _device, target, _source, nbytes):
        if target < DEVICE_MEMORY:
            ctypes.memset(target, 0, nbytes)
            if nbytes == 8:  # a count or a greatest index; with 0, a mask would launch nothing
                ctypes.c_double.from_address(target).value = 1

    def gemm(self, _device, _product):
        pass


def record(work, wide=False, architecture=75):
    """Return by name the source of each kernel that `work()` launches on the default device."""
    recorder = Recorder(architecture)
    backend = CudaBackend(recorder, 0)
    backend.launcher.force_wide = wide
    with tx.defaults(device=Device("cuda", 0, backend)):
        work()
    return recorder.sources


def _attempt(function, *arguments, **options):
    with contextlib.suppress(TypeError):
        function(*arguments, **options)


def _ordering_and_picking(x):
    flat, index = x.reshape(-1), tx.empty(x.shape, dtype="int64")
    for call in (tx.sort, tx.logsumexp, tx.nanvar, tx.nanprod, tx.nanmax, tx.nanargmin, tx.sat01):
        _attempt(call, x), _attempt(call, flat)
    for call in (tx.cummax, tx.cummin, tx.logcumsumexp):
        _attempt(call, x, 0)
    _attempt(tx.searchsorted, flat, x), _attempt(tx.fma, x, x, x), tx.isclose(x, x)
    _attempt(flat.topk, 9)
    x[index[0]], x.gather(1, index), x.scatter_(1, index, x)
    for reduce in ("sum", "prod", "amax", "amin"):
        _attempt(x.scatter_reduce_, 1, index, x, reduce)
    x[tx.empty(x.shape, dtype="bool")]


def _draws(dtype):
    words = tx.empty(4, dtype="uint32")
    tx.random.threefry4x32(words, words), tx.randint(2, (4,))
    tx.rand(4, dtype=dtype), tx.randn(4, dtype=dtype), tx.empty(4, dtype=dtype).dropout()


def _distributions():
    g = tx.Generator(0)
    for draw in ("gamma", "beta", "truncated_normal", "poisson", "binomial"):
        getattr(tx.random, draw)(g, 4)


def _special_functions(dtype):
    x = tx.empty(4, dtype=dtype, requires_grad=True)
    for name in tx.special.__all__:
        function = getattr(tx.special, name)
        slope = tx.grad(lambda y, f=function: f(*[y] * (2 if f is tx.special.xlogy else 1)).sum())
        slope(x).backward(x.detach())


def _network_functions(dtype):
    for length in (31, 32, 128, 20000):  # for each way to hold a row, or a query's features
        x = tx.empty((2, 2, length), dtype=dtype, requires_grad=True)
        results = [
            *(call(x) for call in (tx.nn.softmax, tx.nn.log_softmax, tx.nn.layer_norm)),
            *(tx.nn.gelu(x), tx.nn.gelu(x, "tanh"), tx.nn.silu(x)),
            *(x.sigmoid(), x.tanh(), x.atan(), 1 / x),
            tx.nn.batch_norm(x, training=True),
            tx.nn.cross_entropy(x[0], tx.empty(2, dtype="int64")),
            tx.nn.scaled_dot_product_attention(x, x, x),
            tx.nn.scaled_dot_product_attention(x, x, x, x[..., :2] > 0, 0.5),
            tx.nn.scaled_dot_product_attention(x, x, x, x.detach()[..., :2]),
        ]
        for result in results:
            result.backward(tx.empty(result.shape, dtype=dtype))
        tx.optim.SGD([x], lr=0.1).step(), tx.optim.AdamW([x]).step()


def _decoding(dtype):
    for heads, depth in itertools.product((1, 2, 4), (31, 32)):
        q, cache = tx.empty((heads, 1, depth), dtype=dtype), tx.empty((1, 999, depth), dtype=dtype)
        tx.nn.scaled_dot_product_attention(q, cache, cache)


def _windows(dtype):
    x = tx.empty((64, 128, 28, 28), dtype=dtype, requires_grad=True)
    for taps, stride in [(2, 2), (3, 1), (3, 2), (3, 4), (7, 1), (7, 2)]:
        results = [tx.nn.max_pool2d(x, taps, stride), tx.nn.avg_pool2d(x, taps, stride)]
        shapes = [(64, 128, taps, taps), (128, 128, taps, taps), (128, 1, taps, taps)]
        weights = [tx.empty(shape, dtype=dtype, requires_grad=True) for shape in shapes]
        results += [tx.nn.conv2d(x, w, stride=stride, groups=128 // w.shape[1]) for w in weights]
        for result in results:
            result.backward(tx.empty(result.shape, dtype=dtype))
        tx.nn.max_pool2d(x.detach(), taps, stride)


def _contractions(dtype):
    for size in (16, 256, 2048):  # for each size of tile
        x = tx.empty((size, size), dtype=dtype, requires_grad=True)
        semiring_product(x, x, "max_plus")  # which `tropical` chooses by the values, unknown here
    tx.log_einsum("ij,jk", x, x).backward(x.detach())
    tx.grad(lambda y: tx.tropical("ij,jk", y, y).square().sum())(x).backward(x.detach())


def _chains(dtype):
    x = tx.empty((300, 300), dtype=dtype)
    for view in (x, x.T):
        for f in (
            lambda a, b: (tx.where(a > b, a * b, tx.exp(a)) + 2, a < b),
            lambda a, b: ((a - b) * (a + b)).sum(),
            lambda a, b: ((a * b).var(0), (a + b).argmax(0)),
            lambda a, b: a / tx.sqrt((a * a).mean(1, keepdims=True) + 1e-6) * b,
        ):
            tx.fuse(f)(view, x)


def every_operation():
    for dtype in FLOATS:
        _draws(dtype), _network_functions(dtype), _decoding(dtype), _windows(dtype), _chains(dtype)
        _special_functions(dtype)
    _contractions("float32"), _contractions("float64"), _distributions()
    for dtype in DTYPES:
        x = tx.empty((256, 256), dtype=dtype)
        for view in (x, x[:, ::2], x.T):
            out = tx.empty(view.shape, dtype=dtype)
            for case in elementwise.CASES:
                rest = [2 if case.name in ("floor_divide", "remainder") else out] * (case.arity - 1)
                _attempt(case.function, view, *rest, out=None if rest else out)
            for target in DTYPES:
                _attempt(tx.empty(view.shape, dtype=target).fill_, view)
        for case in reductions.CASES:
            _attempt(case.function, x, **case.options)
        for p in reductions.POWERS:
            tx.dist(x, x, p)
        tx.cumulative_sum(x, 0), tx.cumulative_prod(x, 0), tx.arange(2, dtype=dtype)
        _ordering_and_picking(x)
        for rows in (1, 16, 256, 2048):
            # So many stacks that floats too take the tiled kernel.
            a = tx.empty((300, 1, rows, 8), dtype=dtype)
            a[:, :, :, :1] @ tx.empty((300, 1, rows), dtype=dtype)
