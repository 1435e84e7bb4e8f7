"""The rest of tensorx takes ndarrays, and gives what it gives for Tensors."""

import copy
import pickle
import sys

import numpy
import pytest
from cases.programs import PROGRAMS
from numpy_oracle import assert_same, each, samples_in
from support import make

import tensorx as tx
import tensorx.numpy as np
from tensorx import dsl
from tensorx._core import Op, as_ndarray, plain
from tensorx._runtime.tree import substitute

# What is not an `op`, or takes tensors in lists, keys and keywords. `x` is a Tensor in both runs.
CALLS = """
x + m, x - k, x / k, x // n, x % n, x ** n, x < m, x == m, x @ s, x[:, :3] @ m
x += m; x *= k; x @= s; x
y = tx.asarray(k); y & k, y << (k > 0), divmod(y, u), (y > 0) | b, tx.asarray(m[0, ...]) in x
x[b], x[i[:3] % 3], x[:, i[:3]], x[i[1:4], i[1:4]], x[i[1, ...]], x[:, i[1, ...] :], x[b[:, 0], 1]
x[b] = m[b]; x[i[1:3]] = n[:2]; x[:, i[:3]] = k[:, :3]; x[0] = s[0]; x[1, 1] = v[0, ...]; x
x.reshape(i[3:5]), x.sum(i[5, ...])
x.add(m, alpha=2), x.to(f), x.copy_(k), x.fill_(s[0])
tx.add(x, 1, out=m), tx.exp(s[0], out=n[0]), tx.matmul(m, s, out=x), m, n
tx.tensor([m, n]), tx.tensor([[v[0, ...], 1], [2, w[1, ...]]]), tx.asarray([[v], [w]])
tx.stack([m, x]), tx.concat((k, k)), tx.vstack([m, s]), tx.meshgrid(v, w)
tx.split(v, i[[4, 5]]), tx.roll(m, i[:2], (0, 1)), tx.tile(v, i[2:4]), tx.pad(v, i[:2])
tx.repeat(v, i), tx.broadcast_arrays(m, s[0]), tx.interp(v, tx.sort(w), v), w.softmax()
tx.zeros(i[2:4]), tx.full(2, v[0, ...]), tx.arange(i[0, ...]), tx.linspace(v[0, ...], w[0, ...], 3)
tx.zeros_like(k), tx.full_like(f, 2), tx.from_function(lambda a: v[a], (3,))
tx.quantile(m, w), tx.histogram(v, tx.sort(w)), tx.bincount(i, weights=v)
tx.einsum("ij,jk->ik", k, k.T), tx.tropical("ij;jk=>ik", m, s), tx.tensordot(m, s, 1), tx.cov(m, n)
tx.index_put(x, (i[1:3], i[2:4]), v[:2]), tx.clip(x, min=-n, max=n), tx.diff(x, prepend=m[:, :1])
tx.finfo(f).eps, tx.iinfo(k).max, tx.result_type(k, f).name, tx.can_cast(k, f.dtype)
tx.from_dlpack(m), numpy.from_dlpack(k), tx.stop_gradient(m), tx.astype(m, k.dtype)
tx.asarray(m, dtype=f.dtype), tx.isdtype(k.dtype, "integral")
repr(f.spec), tx.TensorSpec((3, 4), dtype="int32", device="cpu").check(k), tx.zeros(k.spec)
m.mean_(0), n.var_(), s.std_(1), v.norm_(), t.renorm_(2, 0, 1), m, n, s, v, t
m.add_(n), n.masked_fill_(b, 2), s.zero_(), k.new_ones(2), t.permute(2, 0, 1), v.topk(2)
y = m.with_names("a", "b"); y.names, tx.sum(y, "a"), y.align_to("b", "a"), tx.add(y, x).names
y = x.with_names("a", "b"); y += m; y[b] = k[b]; y[i[1:3]] = n[:2]; y[0] = s[0]; y
y = x.with_names("a", "b"); y[b], y[:, i[:3]], y[i[1, ...]], (y * k).names, y @ s
g = tx.Generator(0).fold_in(i[0, ...]); tx.random.normal(g, i[2:4])[0], len(g.split(i[2, ...]))
y = x.requires_grad_() * 2; y.backward(m, True); x.grad, tx.autograd.grad(y, x, k)
tx.vjp(tx.sin, x)[1](n), tx.jvp(tx.sin, (x,), (k,))
x.grad = m; x.grad / 2, type(x.grad).__name__
y = m.to_sparse(); y, y @ s, y * n, y + n, n - y, y / n, y[i[1:3]], y[b[:, 0]]
y = m.to_sparse(); y.with_values(n.reshape(-1))
y = tx.SparseTensor([i[1:4], i[1:4]], v[:3], (4, 4)); y, m @ y, s * y, s + y, tx.matmul(y, s)
y = tx.SparseTensor([i[1:4], i[1:4]], v[:3], (4, 4)); tx.add(s, y)
y = tx.SparseTensor(tx.stack([i[:2], i[2:4]]), i[:2], (4, 4)); s += y; y / 2, s
g = tx.Generator(0); tx.random.choice(g, v, 3, p=tx.softmax(w))[0], tx.random.permutation(g, i)[0]
g = tx.Generator(0); tx.random.gamma(g, a=n)[0], tx.random.beta(g, a=n, b=n)[0]
g = tx.Generator(0); tx.random.dirichlet(g, w)[0]
g = tx.Generator(0); tx.random.binomial(g, n=u, p=n)[0], tx.random.poisson(g, lam=n)[0]
g = tx.Generator(0); tx.random.categorical(g, m)[0]
g = tx.Generator(i[0, ...]); tx.random.truncated_normal(g, low=-n, high=n)[0]
tx.manual_seed(i[0, ...]); m.normal_(), n.uniform_(), f.bernoulli_(0.5), s.dropout_()
tx.manual_seed(i[0, ...]); tx.rand_like(v)
tx.tree.map(lambda a, c: tx.divide(a, c), {"a": [k]}, {"a": [u]})
dsl.build(dsl.wrap(k) / 2 + dsl.reshape(m))(), dsl.build(dsl.rebatch(m) * dsl.ndarray(s[0]))()
dsl.build(dsl.term(label="y", output=[3, 4]) * 2)(y=k), dsl.build(dsl.wrap_padded(v, 1))()
dsl.build(dsl.wrap_param("p", m) * n)(), dsl.build(dsl.embed_symbol(dsl.symbol("at")))(at=i[0, ...])
copy.deepcopy(k), copy.copy(m), pickle.loads(pickle.dumps(f))
"""


def as_numpy(value):
    if isinstance(value, tx.SparseTensor):
        assert type(value.values) is type(value.indices) is tx.Tensor
        value = value.to_dense()
    if isinstance(value, tx.Tensor):
        return plain(value).detach().to("cpu").numpy()
    return numpy.asarray(value) if isinstance(value, numpy.generic) else value


def assert_alike(found, expected):
    assert_same(*([as_numpy(x) for x in tx.tree.leaves(each)] for each in (found, expected)))


def given_ndarrays(function):
    """Return the function as it is for tensorx itself, and given ndarrays by any other caller."""

    def as_tensor(x):
        return tx.tensor(x)[()] if isinstance(x, numpy.generic) else plain(x)

    def call(*arguments, **options):
        if sys._getframe(1).f_globals.get("__name__", "").startswith("tensorx"):
            return function(*arguments, **options)
        arguments, options = substitute(as_ndarray, (arguments, options))
        return substitute(as_tensor, function(*arguments, **options))

    return call


def test_every_operation(monkeypatch):
    def run(program):
        x = [make(each).copy() for each in program.arrays()]
        results = program.results(*(y.requires_grad_(y.dtype.kind in "fc") * 1 for y in x))
        if tracked := [y.real.sum() for y in results if y.requires_grad]:
            sum(tracked).backward()
        return results, [y.grad for y in x]

    expected = [run(program) for program in PROGRAMS]
    for owner in (tx, tx.fft, tx.linalg, tx.nn, tx.random, tx.special):
        for name in owner.__all__:
            if isinstance(function := getattr(owner, name), Op):
                monkeypatch.setattr(owner, name, given_ndarrays(function))
    for program, results in zip(PROGRAMS, expected, strict=True):
        if isinstance(program.function, Op):
            program = program._replace(function=given_ndarrays(program.function))
        assert_alike(run(program), results)


@each(CALLS)
def test_calls(expression):
    def run(convert):
        names = {"tx": tx, "dsl": dsl, "numpy": numpy, "copy": copy, "pickle": pickle}
        names |= {name: convert(x) for name, x in samples_in(expression).items()}
        names["x"] = tx.arange(12.0, dtype="float64").reshape(3, 4)
        *statements, last = expression.split("; ")
        exec("\n".join(statements), names)
        return eval(last, names)

    assert_alike(run(np.array), run(tx.tensor))


@pytest.mark.parametrize("compile", [lambda f: f, tx.jit], ids=["plain", "jit"])
@pytest.mark.parametrize("optimizer", [tx.optim.SGD, tx.optim.AdamW])
def test_training(optimizer, compile):
    def train(convert):
        parameters = {
            name: convert(x).requires_grad_() for name, x in samples_in("m, f, z").items()
        }
        method = optimizer(parameters, lr=0.1)

        @compile
        def step():
            method.zero_grad(set_to_none=False)
            sum(tx.sum(abs(x) ** 2) for x in parameters.values()).backward()
            norm = tx.optim.clip_grad_norm_([*parameters.values()], 1.0)
            method.step()
            return norm

        norms = [step() for _ in range(3)]
        method.load_state_dict(tx.tree.map(convert, method.state_dict()))
        return norms, step(), parameters, method.state_dict()

    assert_alike(train(np.array), train(tx.tensor))


@pytest.mark.parametrize("suffix", ["npz", "safetensors"])
def test_files(tmp_path, suffix):
    path, leaf = tmp_path / f"state.{suffix}", np.arange(3.0).requires_grad_()
    state = {"w": leaf, "tied": leaf, "counts": [np.arange(2), np.array(5)], "x": tx.ones(2)}
    tx.save(path, state)
    loaded = tx.load(path, like=state)
    assert_alike(loaded, state)
    assert tx.tree.map(type, loaded) == tx.tree.map(type, state)
    tx.save(path, leaf)
    for x in (loaded["tied"], tx.load(path, like=leaf)):
        (x * x).sum().backward()
        assert_same(x.grad, 2 * numpy.arange(3.0))
    assert loaded["w"] is loaded["tied"]


def test_a_scope_closes_ndarrays_and_keeps_others():
    with tx.scope() as scope:
        kept, lost = scope.keep(np.ones(2) + 1), np.ones(2) + 2
    assert kept.tolist() == [2, 2]
    with pytest.raises(RuntimeError, match="released"):
        lost + 1


def test_sparse_operators_keep_the_gradient_and_the_class():
    matrix = tx.tensor([[0, 2.0], [3, 0]], dtype="float64").to_sparse()

    def f(x):
        products = matrix @ x, x @ matrix
        assert set(map(type, products)) == {np.ndarray}
        return products[0][0] + products[1][0]

    assert tx.grad(f)(np.ones(2)).tolist() == [0, 5]
