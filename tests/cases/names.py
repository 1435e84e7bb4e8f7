"""Expressions on named tensors, with the names of their results.

A variable such as `abc` is a tensor with those axes. A, B and C are the axes of `abc`: its names,
or their numbers. `u` removes names, `i` makes indices and `m` a mask. In the expected names, "-" is
an axis without one and "." a result without axes.
"""

import re
from dataclasses import dataclass

import numpy as np
from support import make, read, sample

import tensorx as tx

from .elementwise import CASES as ELEMENTWISE

SIZES = {"a": 2, "b": 3, "c": 4, "d": 5, "k": 2, "o": 1, "s": 3, "t": 3}
AXES = {"A": "aa", "B": "bb", "C": "cc"}


def spelled(letters):
    """Names have two letters, so that one taken for a sequence of axes is noticed."""
    return tuple(None if letter == "-" else 2 * letter for letter in letters.strip("."))


def operand(letters, named=True):
    values = sample("float64", [SIZES[each] for each in letters], (0.1, 0.9), sum(letters.encode()))
    if letters.endswith("st"):
        values = values + values.swapaxes(-1, -2) + 4 * np.eye(3)
    return tx.tensor(values, names=spelled(letters) if named else None)


def _remade(change):
    return lambda x: make(change(read(x.detach()))).with_names(x.names)


HELPERS = {
    "tx": tx,
    "nn": tx.nn,
    "la": tx.linalg,
    "fft": tx.fft,
    "random": tx.random,
    "np": np,
    "g": tx.Generator(1),
    "u": lambda x: x.with_names(None),
    "i": _remade(lambda x: (x > 0.5).astype("int64")),
    "m": _remade(lambda x: x > 0.3),
    "w": _remade(lambda x: (x * 2**32).astype("uint32")),
}


@dataclass
class Case:
    name: str  # the expression
    expected: str = ""

    @property
    def words(self):
        return set(re.findall(r"\w+", self.name))

    def operands(self, named):
        words = re.findall(r"(?<![.'\w])[abcdkost]+\b(?![=('])", re.sub("'.*?'", "", self.name))
        return {word: operand(word, named) for word in words}

    def results(self, operands, axes):
        tx.manual_seed(0)
        value = eval(self.name, HELPERS | operands | axes)
        values = value if isinstance(value, tuple) else [value]
        return [each for each in values if not isinstance(each, tx.Generator)]


def giving(expected, *expressions):
    return [Case(expression, expected) for expression in expressions]


def each_of(names, expected, *patterns):
    return giving(expected, *(form.replace("?", n) for n in names.split() for form in patterns))


def _elementwise(case):
    operands = ("abc", "c")[: case.arity]
    if "float64" not in case.takes:
        operands = [f"{'m' if 'int64' not in case.takes else 'i'}({x})" for x in operands]
    return Case(f"tx.{case.name}({', '.join(operands)})", "abc")


CASES = [
    *(_elementwise(case) for case in ELEMENTWISE if case.name != "where"),
    *each_of("+ - * / // % ** < <= > >= == !=", "abc", "abc ? c", "0.5 ? abc"),
    *each_of("& | ^ << >>", "-bc", "i(u(abc)) ? i(bc)"),
    *each_of("empty_like zeros_like ones_like rand_like randn_like", "abc", "tx.?(abc).fill_(1)"),
    *each_of("gelu silu relu leaky_relu elu softplus dropout", "abc", "nn.?(abc)"),
    *each_of("asarray tensor stop_gradient tril triu sat01", "abc", "tx.?(abc)"),
    *each_of("copy contiguous detach", "cb", "bc.T.?()"),
    *giving("abc", "-abc", "+abc", "abs(abc)", "~m(abc)", "abc.real", "(abc * 1j).imag"),
    *giving("abc", "np.ones(4) * abc", "abc + [1, 2, 3, 4]", "tx.add(abc, 1, alpha=c)"),
    *giving("abc", "abc.to('float32')", "abc.astype('int8')", "abc.to_device(abc.device)"),
    *giving("abc", "tx.where(m(abc), c, 0)", "abc.clip(None, c)", "tx.fma(c, bc, abc)"),
    *giving("abc", "abc.masked_fill(m(c), 2)", "abc.isclose(c)", "tx.polar(abc, c)"),
    *giving("abc", "tx.full_like(abc, c)", "tx.from_dlpack(abc.detach())", "tx.imag(abc * 1j)"),
    *giving("abc", "nn.layer_norm(abc, c, c)", "nn.rms_norm(abc, c)", "nn.relu(+abc, True)"),
    *giving("abc", "(+abc).bernoulli_(c)", "(+abc).dropout_()", "abc.dropout(0)", "tx.real(abc)"),
    *giving("abc abc", "tx.broadcast_arrays(abc, c)"),
    *giving("-bc", "tx.full((2, 3, 4), bc)", "bc.expand(2, -1, -1)", "tx.tile(bc, (2, 1, 2))"),
    *giving("-c", "c.broadcast_to((2, 4))", "tx.broadcast_to(c, i(k) * 0 + 4)", "u(bc) * c"),
    *giving(".", "tx.allclose(abc, c)", "tx.dist(abc, c)", "0.5 in abc", "abc.sum()"),
    *each_of("meanall varall stdall normall", ".", "tx.?(abc)"),
    *giving("ac", "tx.median(abc, B)", "tx.quantile(abc, 0.3, B)"),
    *giving("kb", "tx.quantile(abc, k, (A, C))"),
    *giving("abc", "tx.interp(abc, d.sort(), d)", "tx.median(abc, B, keepdims=True)"),
    *giving("d", "tx.convolve(d, k)"),
    *giving("- -", "tx.histogram(abc, 3)"),
    *giving("-", "tx.bincount(i(d), d)"),
    *each_of("cov corrcoef", "--", "tx.?(bc)"),
    # Axes that stay.
    *each_of(
        "sort argsort cumulative_sum cumulative_prod softmax log_softmax flip",
        "abc",
        "tx.?(abc, axis=B)",
        "abc.?(C)",
    ),
    *each_of("cumsum cumprod nancumsum nancumprod", "abc", "tx.?(abc, B)"),
    *each_of("cummax cummin logcumsumexp", "abc", "tx.?(abc, B)"),
    *each_of("fft ifft rfft irfft hfft ihfft", "abc", "fft.?(abc, axis=B)"),
    *each_of("fftn ifftn rfftn irfftn fftshift ifftshift", "abc", "fft.?(abc, axes=(C, 0))"),
    *each_of("fft2 ifft2 rfft2 irfft2", "abc", "fft.?(abc)", "fft.?(abc, axes=(C, 0))"),
    *giving("ab-c", "tx.stft(abc, 4)"),
    *giving("ab-c-", "tx.stft(abc, 4, return_complex=False)"),
    *giving("ac", "tx.istft(abc * 1j, 4)"),
    *giving(
        "abc", "abc.flip([A, -1])", "abc.roll((1, 2), (C, B))", "abc.roll(1, A)", "abc.roll(5)"
    ),
    *giving(
        "abc", "tx.repeat(abc, 2, B)", "tx.pad(abc, 1)", "abc.renorm(2, B, 1)", "abc.topp(0.9)"
    ),
    *giving("abc", "abc.repeat(2, axis=B)", "abc.isin(d)", "u(+abc).copy_(abc)"),
    *each_of("zero_() normal_(1,2) uniform_() copy_(c)", "abc", "(+abc).?"),
    *giving("abc", "tx.isin(abc, d)", "tx.searchsorted(d.sort(), abc)", "abc.put(i(k), k)"),
    *giving("abc", "u(abc).diff(axis=0, prepend=abc)", "la.cross(abc, abc * abc, axis=B)"),
    *giving("abc", "tx.isin(abc, 2**70)", "tx.diff(abc, append=[[[1e300]] * 3] * 2)"),
    *giving("abc abc", "abc.topk(2, B)", "tx.split(abc, 2, axis=C)", "abc.chunk(2, C)"),
    *each_of("mean_(B) var_(B) std_((A,C)) norm_(2,B) renorm_(2,B,1)", "abc", "(+abc).?"),
    # Axes that go.
    *each_of(
        "sum prod max min any all count_nonzero mean var std logsumexp nansum nanprod nanmean "
        "nanvar nanstd nanmax nanmin norm",
        "b",
        "tx.?(abc, axis=(C, 0))",
    ),
    *each_of("argmax argmin nanargmax nanargmin", "ac", "tx.?(abc, B)"),
    *giving("ac", "abc.sum(B)", "abc.norm(1, [B])", "la.vector_norm(abc, axis=B)", "abc.max(-2)"),
    *giving("ac", "tx.vecdot(abc, bc, axis=B if B == 'bb' else -2)", "abc[:, :1].squeeze(B)"),
    *each_of("mean_ var_ std_ norm_", "ac", "(+abc).?(axis=B, keepdims=False)"),
    *giving("ac", "tx.squeeze(aoc, None)"),
    *giving("abc", "abc.mean(B, keepdims=True)", "abc.norm(2, B, True)", "abc.sum(())"),
    *giving("bc bc", "abc.unstack(A)", "tuple(abc)"),
    *giving("b-", "abc.diagonal(0, A, C)", "la.diagonal(bcd)"),
    *giving("-", "abc.repeat(2)", "tx.nancumsum(abc)", "tx.unique_values(abc)", "abc.flatten()"),
    *giving("-", "abc.ravel()", "abc.cumsum()", "tx.where(abc)[1]"),
    *giving("abc", "abc.diff(1, C)", "tx.diff(abc, axis=B)"),
    *giving("cba", "abc.transpose()", "tx.transpose(abc, (C, B, 0))"),
    *giving("- -", "bc.nonzero()", "tx.unique_counts(abc)"),
    *giving("- abc", "tx.unique_inverse(abc)"),
    *giving("- - abc -", "tx.unique_all(abc)"),
    # Axes that come, merge or move.
    *giving("a-bc", "abc.unsqueeze(B)", "tx.expand_dims(abc, 1)", "tx.stack([abc, abc], B)"),
    *giving("abc-", "tx.stack((u(abc), abc), axis=-1)", "tx.view_as_real(abc * 1j)"),
    *giving("-abc-", "tx.expand_dims(abc, (A, -1))"),
    *giving("a-b-c", "tx.expand_dims(abc, (C, B) if B == 'bb' else (1, 3))"),
    *giving("a-", "abc.flatten(B, C)", "abc.reshape(2, 12)", "tx.flatten(abc, start=B)"),
    *giving("-c", "abc.view(6, 4)", "tx.reshape(abc, (-1, 4))", "tx.tensor(abc, shape=(6, 4))"),
    *giving("ab--", "abc.reshape(2, 3, 2, 2)"),
    *giving("ab-", "abc.detach().view('float32')"),
    *giving("abc", "abc.detach().view('int64')", "abc.flatten(B, B)"),
    *giving("---", "abc.reshape(4, 3, 2)"),
    *giving("b", "tx.view_as_complex(bk)"),
    *giving("cab", "abc.permute(C, A, 1)", "abc.permute([C, A, B])", "tx.permute(abc, (C, 0, B))"),
    *giving("cab", "tx.permute_dims(abc, axes=(C, A, B))", "abc.permute(np.array([2, 0, 1]))"),
    *giving("cab", "tx.moveaxis(abc, C, 0)", "tx.moveaxis(abc, (A, B), (B, C))"),
    *giving("cba", "abc.swapaxes(A, C)", "tx.swapaxes(abc, axis1=C, axis2=0)"),
    *giving("acb", "abc.transpose(B, C)", "abc.mT", "tx.matrix_transpose(abc)"),
    *giving("c", "c.permute(np.int64(0))", "c.repeat(2)", "c.cumulative_sum()", "tx.take(c, [1])"),
    *giving("abc", "tx.concat([u(abc), abc], axis=B)", "tx.hstack([abc, u(abc)])"),
    *giving("abc", "tx.concat([np.ones((2, 3, 4))] + [abc] * 70)"),
    *giving("abc", "tx.concat(la.qr(st)._make([abc, abc]), C)"),
    *giving("bc", "tx.vstack([c, bc])"),
    *giving("-", "tx.concat([abc, d], axis=None)"),
    *giving("cbd cbd cbd", "tx.meshgrid(b, c, d)"),
    *giving("-d -d", "tx.meshgrid(bc, d, indexing='ij')"),
    # Indices.
    *giving("abc", "abc.take([0, 2], B)", "abc.take_along_axis(i(u(abc)), B)"),
    *giving("adc", "abc.take(i(d), B)", "abc.gather(B, i(adc))", "abc.take_along_axis(i(adc), B)"),
    *giving("adkc", "tx.take(abc, i(dk), axis=B)"),
    *giving("ac", "abc.take(1, B)"),
    *giving("dk", "abc.take(i(dk))"),
    *giving("abc", "abc.scatter(B, i(akc), akc)", "abc.scatter_reduce(B, i(akc), 1, 'sum')"),
    *giving("abc", "abc.index_put((0, i(k)), kc)"),
    # Products.
    *giving("abd", "abc @ cd", "tx.matmul(abc, u(cd).with_names(None, cd.names[1]))"),
    *giving("abd", "tx.tensordot(abc, cd, 1)", "tx.tensordot(abc, dc, (C, -1))"),
    *giving("abd", "nn.linear(abc, dc, d)", "nn.linear(abc, u(dc), d)"),
    *giving("ab-", "abc @ np.ones((4, 5))", "abc @ u(cd)", "abc @ ([[1e300]] * 4)"),
    *giving("ab", "abc @ c", "tx.outer(a, b)"),
    *giving("ac", "b @ abc"),
    *giving("ad", "tx.tensordot(abc, dbc, ([B, C], [B, C]))"),
    *giving("acd", "tx.tensordot(abc, dbk, (B, B))[..., 0]"),
    *giving(
        "da", "tx.einsum('ijk,kl->li', abc, cd)", "tx.einsum(abc, [0, 1, 2], cd, [2, 3], [3, 0])"
    ),
    *giving("abd", "tx.einsum('...k,kl', abc, cd)"),
    *giving("bc", "tx.einsum('ij', bc)", "tx.einsum('ij,ij->ij', bc, oc)"),
    *giving("-", "tx.einsum('ii->i', st)"),
    *giving("d", "tx.einsum('t<+k; k => t', d, k)"),
    *each_of("outer_sum tropical log_einsum", "bd", "tx.?('ij;jk=>ik', bc, cd)"),
    *giving("c", "tx.einmax('ij=>j', bc)"),
    *each_of("det matrix_norm matrix_rank trace", "a", "la.?(ast)"),
    *each_of("eigvals eigvalsh svdvals", "a-", "la.?(ast)"),
    *each_of("eig eigh", "a- as-", "la.?(ast)"),
    *giving("a a", "la.slogdet(ast)"),
    *giving(
        "ast", "la.cholesky(ast)", "la.matrix_power(ast, 2)", "la.matrix_norm(ast, keepdims=1)"
    ),
    *giving("ats", "la.inv(ast)", "la.pinv(ast)", "la.matrix_power(ast, -1)"),
    *giving("at", "la.solve(ast, s)"),
    *giving("atd", "la.solve(ast, sd)"),
    *giving("atd", "la.solve_triangular(ast, sd, upper=True)", "la.cholesky_solve(sd, ast)"),
    *giving("ads", "la.solve_triangular(ast, dt, upper=True, left=False)"),
    *giving("at", "la.lu_solve(*la.lu_factor(ast), s)"),
    *giving("abc a-", "la.lu_factor(abc)"),
    *giving("acd ad a a-", "la.lstsq(abc, bd)"),
    *giving("ast", "la.matrix_exp(ast)"),
    *giving("b", "la.norm(abc, 1, (C, A))"),
    *giving("ab- a-c", "la.qr(abc)"),
    *giving("ab- a- a-c", "la.svd(abc, full_matrices=False)"),
    # Layers and draws.
    *giving("abd", "nn.embedding(i(ab), cd)"),
    *giving("abc", "nn.batch_norm(abc, None, None, b, b, True)"),
    *giving("-b-", "nn.batch_norm(u(abc), b.detach(), u(b).detach())"),
    *giving("akcd", "nn.conv2d(abcd, kbst, k)"),
    *giving("abcd", "nn.conv2d(abcd, u(kbst))", "nn.avg_pool2d(abcd, 2)"),
    *giving("abcd abcd", "nn.max_pool2d(abcd, 2, return_indices=True)"),
    *giving("abk", "nn.scaled_dot_product_attention(abc, adc, adk, m(bd))"),
    *giving("-bk", "nn.scaled_dot_product_attention(u(abc), u(adc), adk, bd)"),
    *giving("ac", "nn.cross_entropy(abc, i(ac), b.detach(), reduction='none')"),
    *giving("ac", "nn.cross_entropy(u(abc), abc, reduction='none')"),
    *giving(".", "nn.cross_entropy(ab, i(a))"),
    *giving("ac", "random.categorical(g, abc, axis=B)"),
    *giving("-ab", "random.categorical(g, logits=abc, shape=(5, 2, 3))"),
    *giving("abc", "random.bernoulli(g, p=abc)", "random.permutation(g, abc)"),
    *giving("abc", "random.gamma(g, None, abc, c)", "random.beta(g, a=c, b=abc)"),
    *giving("abc", "random.poisson(g, lam=abc)", "random.binomial(g, n=3, p=abc)"),
    *giving("abc", "random.dirichlet(g, abc)", "random.truncated_normal(g, mean=abc)"),
    *giving("a--c", "random.choice(g, abc, (2, 2), axis=B)"),
    *giving(
        "abc", "random.threefry4x32(w(c), w(abc))", "random.bits_to_uniform(w(abc), 'float64')"
    ),
]

REFUSED = [
    # Names that differ on one axis.
    *each_of("+ * ** <", "meet", "st ? b"),
    *giving("meet", "tx.where(m(s), t, 0)", "s.masked_fill(m(t), 0)", "tx.add(s, 1, out=t)"),
    *giving("meet", "s.add_(t)", "s.__iadd__(t)", "s.__ipow__(t)", "s.fill_(t)", "s.dist(t)"),
    *giving("meet", "s.copy_(t)"),
    *giving("meet", "tx.concat([s, t])", "tx.stack([s, t])", "s.diff(append=t)", "tx.vecdot(s, t)"),
    *giving("meet", "st @ s", "tx.tensordot(s, t, 1)", "tx.einsum('i,i', s, t)", "la.solve(st, t)"),
    *giving("meet", "tx.matmul(st, t, out=b)", "bs.__imatmul__(st)", "tx.outer(s, b, out=st)"),
    *giving(
        "meet", "st.gather(0, i(sb))", "st.scatter_(0, i(st), sb)", "st[m(t)]", "st[i(a), i(k)]"
    ),
    *giving("meet", "st.__setitem__(0, s)", "st.index_put_(i(k), at)", "s.__setitem__(m(t), 0)"),
    *giving("meet", "nn.linear(s, bt)", "nn.linear(s, bs, t)", "nn.layer_norm(s, t)"),
    *giving("meet", "nn.batch_norm(ab, b, b, s, training=True)", "nn.conv2d(abcd, ksbt)"),
    *giving("meet", "nn.cross_entropy(ab, i(k))", "nn.cross_entropy(ab, i(a), s)"),
    *each_of("bt,ds,dk bs,tc,sk bc,tc,tk,bs", "meet", "nn.scaled_dot_product_attention(?)"),
    *giving(
        "meet", "tx.full(3, s, names='tt')", "s.bernoulli_(t)", "random.threefry4x32(w(sc), w(tc))"
    ),
    # One name on two axes.
    *giving(
        "repeated", "s[:, None] * s", "st @ ts", "tx.outer(s, s)", "st[i(t)]", "tx.meshgrid(s, s)"
    ),
    *giving("repeated", "st.take(i(t), 0)", "nn.embedding(i(t), st)", "st.with_names('x', 'x')"),
    *giving("repeated", "st.with_names('ss', None).add_(s)", "tx.add(s[:, None], s, out=u(st))"),
    *giving(
        "repeated", "st.sum(('ss', 0))", "st.permute('ss', 'ss')", "tx.expand_dims(s, ['ss'] * 2)"
    ),
    # What is refused without names, too.
    *giving("broadcast|shape", "u(c).add_(bc)", "tx.exp(bc, out=u(c))", "u(c).__imul__(bc)"),
]
