"""Differentiable expressions of a, b and c, beyond what the other tables give."""

import re
from dataclasses import dataclass

import numpy as np

import tensorx as tx

SQUARES = [(2, 3, 3)]


@dataclass
class Case:
    expression: str
    shapes: list
    complex: bool = True  # whether it is also checked on complex numbers

    @property
    def name(self):
        return self.expression

    @property
    def words(self):
        return set(re.findall(r"\w+", self.expression))

    def __call__(self, *inputs):
        """The last statement gives the result. The inputs are copies, which it may change."""
        names = {"tx": tx, "nn": tx.nn, "la": tx.linalg, "fft": tx.fft, "np": np, "H": adjoint}
        names["Square"] = Square
        names |= {name: x.copy() for name, x in zip("abc", inputs, strict=False)}
        *statements, last = self.expression.split("; ")
        exec("\n".join(statements), names)
        return eval(f"({last})", names)


class Square(tx.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(ctx, g):
        return 2 * g * ctx.saved_tensors[0]


def adjoint(x):
    return x.conj().mT


def both(shapes, *expressions):
    return [Case(expression, shapes) for expression in expressions]


def real(shapes, *expressions):
    return [Case(expression, shapes, False) for expression in expressions]


def scatter_reductions(reducers, kind):
    index = "[[0, 2, 0], [0, 1, 0]]"
    calls = [f"a.scatter_reduce(0, {index}, b, '{r}', {own})" for r in reducers for own in (1, 0)]
    return kind([(4, 3), (3, 3)], *calls)


def transforms(kind, names, *options):
    return kind([(3, 4)], *(f"fft.{n}(a, {o})" for n in names.split() for o in options))


VIEWS_AND_INDICES = both(
    [(3, 4)],
    "a[1], a[::-1, 1::2], a[None, ..., 0], a[2:2], a.T.reshape(2, 6), a.mT.flatten()[::5]",
    "a[::-1].reshape(2, 6).T * a.view(6, 2)",
    "a.expand(2, 3, 4)[1, :, 1:], a[:, :1].expand(3, 5).reshape(-1), a.unsqueeze(1)",
    "a.real * a.imag, tx.real(a)[0], tx.imag(a.T)",
    "tx.broadcast_arrays(a[0], a[:, :1]), tx.meshgrid(a[0], a[1, :2])",
    "a[[0, 0, 2]], a[tx.asarray([[2], [-1]])], a[:, [1, 1]], a[[0, 2, 0], [1, 3, 1]]",
    "a[np.eye(3, 4) > 0], a[[True, False, True], 1:], a[::-1].T[[[0], [3]], [1, 1]], a[0, 0][True]",
    "a.to('complex128'), a.contiguous(), a.T.contiguous(), tx.astype(a, a.dtype), tx.asarray(a)",
    "tx.full((2, 4), a[0]), tx.full_like(a, a[0, 0]), tx.from_function(lambda i: a[i, i], 3)",
    "a.to_device(a.device), tx.tensor(a, shape=12), a.copy()",
)
VIEWS_AND_INDICES += real(
    [(3, 2)],
    "tx.view_as_complex(a) ** 2, tx.view_as_real(a * (1 + 2j))",
    "tx.polar(a, a[0])",
    "tx.sort(a, 0), tx.sort(a, descending=True), *tx.topk(a, 2, 0)",
    "tx.unique_values(a), tx.unique_all(a)[0], tx.unique_counts(a)[0], tx.unique_inverse(a)[0]",
)

IN_PLACE = both(
    [(3, 4), (4,)],
    "a += b; a *= a; a -= b * 2; a /= b + 9; a",
    "a.mul_(b).exp_().add_(b, alpha=b)",
    "a[1] = b; a[:, ::2] *= b[:2]; a",
    "a[1:] += a[:-1]; a",
    "a[0] = 0; a.T[1].fill_(b[2]); a * 2",
    "a[1].copy_(b * b + a[0]); a[2, :2].zero_(); a, tx.zeros_like(a).copy_(b)",
    "tx.manual_seed(0); a[0].normal_(); a[1].uniform_(); a * tx.randn_like(a) + tx.rand_like(b)",
    "v = a[1]; a *= b; v * 2",
    "v = a.T; v[1:3].sin_(); a, v",
    "z = tx.zeros_like(a); v = z[1:]; z[0].add_(b); z[2] = a[0] * b; z, v",
    "z = tx.zeros_like(a); z.T[:] = a.T; z.real.mul_(2); z",
    "z = tx.zeros_like(a); z[[0, 2, 0]] = a; z",
    "a[[0, 0], [1, 1]] = b[:2]; a[np.eye(3, 4) > 0] = b[0]; a[:, [3, 0]] += b[:2]; a",
    "a[:] = b[None, None]; a",
    "tx.multiply(a, b, out=a[::-1])",
    "m = tx.outer(b, b); m @= m; tx.matmul(a, m, out=a)",
    "a.triu_(1).masked_fill_([True, False, True, False], b)",
    "a.index_put(([1, 1], slice(None)), b), a.put([0, 5, 5, 7], b), a.put([3, 3, 1, 0], b, True)",
    "a.T.put_([1, 2], b[:2]); a.scatter_(1, [[1, 1], [0, 3]], b.reshape(2, 2)); a",
    "a.scatter(0, [[2, 2]], b[0]), tx.scatter(a, 0, [[1]], 5)",
    "a.copy().mean_(0), a.copy().var_(1), a.copy().std_(), a.copy().norm_(3, 0)",
    "a.copy().mean_(0, keepdims=False), a.copy().var_(keepdims=False), a.norm_(3, 0, False)",
    "a.renorm_(2, 0, 1)",
)
IN_PLACE += scatter_reductions(("sum", "mean", "prod"), both)
IN_PLACE += scatter_reductions(("amax", "amin"), real)

REDUCTIONS = both(
    [(2, 3, 2)],
    "tx.cumulative_sum(a, 1), a.cumulative_sum(0, include_initial=True)",
    "tx.cumulative_prod(a.flatten()[:7]), a.cumulative_prod(1, include_initial=True)",
    "a[0, 1] *= 0; a[1, 1:, 0] *= 0; a.prod(1), a.prod((0, 2)), a.cumulative_prod(1)",
    "tx.logsumexp(a, 1), a.logsumexp(keepdims=True)",
    "tx.dist(a, a[0, 0] * 2), a.dist(a[1] + 3, 3), a.dist(1, 1)",
    "la.vector_norm(a, axis=0, ord=1.5)",
    "tx.renorm(a, 2, 1, 1.5), a.renorm(1, 0, 100)",
    "a[0, 1] = np.nan; tx.nansum(a, 1), tx.nanprod(a, 0), tx.nanmean(a, (0, 1))",
    "a.cumsum(), a.cumprod(1), a.ravel()",
    "a[0, 1] = np.nan; tx.nancumsum(a, 1), tx.nancumprod(a, 1), tx.nanvar(a, 1), tx.nanstd(a)",
)
REDUCTIONS += real([(2, 3)], "a[0, 1] = np.nan; tx.nanmax(a, 1), tx.nanmin(a, 0)")
REDUCTIONS += real([(3, 4)], "a.cummax(1), tx.cummin(a, 0), a.cummax()")
REDUCTIONS += real([(3, 4)], "a.logcumsumexp(1), tx.logcumsumexp(a, 0), a.logcumsumexp()")

PRODUCTS = [
    Case("tx.matmul(a, b)", shapes)
    for shapes in [
        [(2, 3), (3, 2)],
        [(3,), (3,)],
        [(3,), (2, 3, 2)],
        [(2, 2, 3), (3,)],
        [(2, 2, 3), (3, 2)],
        [(2, 3), (2, 3, 1)],
        [(2, 1, 2, 3), (2, 3, 2)],
    ]
]
PRODUCTS += both(
    [(2, 3), (2, 3)],
    "a @ b.T, a.T @ b, a[:, :0] @ b.T[:0]",
    "la.cross(a, b[0]), (a + 3) ** b[0], (a + 3) ** 2.5, 2**b, a**2, a**3, a**-1, a**0",
    "tx.sub(a, b, alpha=b[0]), a.clip(None, None) if a.dtype.kind == 'f' else a",
)
PRODUCTS += real([(2, 3), (3,)], "a.abs() ** 0.5, a.clip(b), a.clip(None, b), a * 1j + b")

LINEAR_ALGEBRA = both(
    SQUARES,
    "la.inv(a), la.det(a), *la.slogdet(a), la.trace(a)",
    "la.solve(a, a[0, 0]), la.solve(a[0], a[..., :2])",
    "la.cholesky(a + 9 * tx.eye(3)), la.cholesky(a + 9 * tx.eye(3), upper=True)",
    "w, v = la.eigh(a); w, abs(v) ** 2, la.eigvalsh(a)",
    "w, v = la.eig(a); (v * w[..., None, :].exp()) @ la.inv(v), abs(v).sum(-1)",
    "la.eigvals(a).exp().sum(-1)",
    "la.matrix_power(a, 3), la.matrix_power(a, -2), la.matrix_power(a, 1)",
    "[la.matrix_norm(a, ord=p) for p in ('fro', 'nuc', 1, 2, -2, np.inf)]",
)
for shape in [(3, 3), (4, 2), (2, 4)]:
    LINEAR_ALGEBRA += both(
        [shape],
        "u, s, vh = la.svd(a, full_matrices=False); s, (u * s * s) @ vh, abs(u), la.svdvals(a)",
        "la.qr(a)",
        "la.pinv(a), la.pinv(a, rtol=0.6)",
    )
ONE_AXIS = ("axis=0", "n=3, norm='ortho'", "n=6, norm='forward'")
SEVERAL_AXES = ("", "s=(2, 5), norm='forward'", "axes=(1, 0)")
LINEAR_ALGEBRA += transforms(both, "fft ifft irfft hfft", *ONE_AXIS)
LINEAR_ALGEBRA += transforms(real, "rfft ihfft", *ONE_AXIS)
LINEAR_ALGEBRA += transforms(both, "fftn ifftn irfftn", *SEVERAL_AXES)
LINEAR_ALGEBRA += transforms(real, "rfftn", *SEVERAL_AXES)
LINEAR_ALGEBRA += transforms(both, "fftshift ifftshift", "")

ATTEND = "nn.scaled_dot_product_attention"
NETWORKS = real(
    [(2, 3), (3,), (3,)],
    "nn.gelu(a), nn.gelu(a, 'tanh'), nn.silu(a), nn.relu(a), nn.leaky_relu(a, 0.2)",
    "nn.elu(a, 0.5), nn.softplus(a, 2), nn.softplus(a, threshold=0.1), nn.silu(+a, True)",
    "nn.softmax(a), nn.log_softmax(a, 0), tx.softmax(a.T, 1), tx.log_softmax(b)",
    "nn.layer_norm(a, b, c), nn.layer_norm(a.T), nn.layer_norm(a, None, c)",
    "nn.rms_norm(a, b, 0.1), nn.rms_norm(a)",
    "nn.batch_norm(a, None, None, b, c, True), nn.batch_norm(a, [1.0] * 3, [2.0] * 3, b, c)",
    "[nn.cross_entropy(a, [2, 0], reduction=r) for r in ('mean', 'sum', 'none')]",
    "nn.cross_entropy(a, [2, 1], ignore_index=1), nn.cross_entropy(a, [2, -100], b.exp())",
    "nn.cross_entropy(a, [0, 1], b.exp(), label_smoothing=0.2), nn.cross_entropy(b, c.softmax(0))",
    "nn.embedding([[1, 1], [0, 1]], a), nn.embedding(1, a)",
)
NETWORKS += real(
    [(2, 2, 17), (2,), (2,)],
    "nn.batch_norm(a, None, None, b, c, True)[..., :2]",
    "nn.batch_norm(a, [1.0, 2.0], [2.0, 3.0], b, c)[..., :2]",
)
NETWORKS += both(
    [(2, 2, 3), (2, 3), (2,)],
    "nn.linear(a, b, c), nn.linear(a[0, 0], b)",
    "tx.manual_seed(0); nn.dropout(a, 0.4), b.dropout_(0.3)",
)
NETWORKS += real(
    [(1, 2, 3, 2), (1, 1, 4, 2), (1, 1, 4, 3)],
    f"{ATTEND}(a, b, c), {ATTEND}(a, b, c, is_causal=True)",
    f"{ATTEND}(a, b, c, np.tri(3, 4, -1) > 0, scale=0.3)",
    f"{ATTEND}(a, b, c, c[0, 0].T), {ATTEND}(a[..., :1, :], b, c)",
    f"tx.manual_seed(0); {ATTEND}(a, b, c, dropout_p=0.4)",
)
NETWORKS += both(
    [(1, 2, 4, 3), (2, 1, 2, 2), (2,)],
    "nn.conv2d(a, b, c, padding=1, groups=2)",
    "nn.conv2d(a, b, stride=(2, 1), padding=(2, 0), dilation=(1, 2), groups=2)",
    "nn.conv2d(a[0, :1], b, padding='same'), nn.conv2d(a[:, :1], b, padding=2)[..., ::2, ::3]",
)
NETWORKS += real(
    [(1, 1, 5, 6)],
    "nn.max_pool2d(a, 2), nn.max_pool2d(a, 3, 2, 1, ceil_mode=True), nn.max_pool2d(a[0], 5)",
    "nn.avg_pool2d(a, 2), nn.avg_pool2d(a, 3, 2, 1, True, False), nn.avg_pool2d(a, (5, 6))",
)

CASES = VIEWS_AND_INDICES + IN_PLACE + REDUCTIONS + PRODUCTS + LINEAR_ALGEBRA + NETWORKS
