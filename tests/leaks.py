"""Runs mixed operations, a million by default, and fails if memory or references grow (Linux)."""

import argparse
import array
import copy
import ctypes
import gc
import math
import mmap
import operator
import pickle
import random
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

import tensorx as tx
import tensorx.numpy as xp

SETUP = """
a = np.arange(48, dtype="float32").reshape(6, 8)
x, y, big = tx.tensor(a), tx.randn((8, 6)), tx.randn((300, 300))
w, image = tx.randn((8, 6), requires_grad=True), tx.randn((1, 2, 6, 6), requires_grad=True)
index, mask, classes = tx.tensor([3, 0, 3]), x > 20, tx.tensor([0, 1, 2, 3, 4, 5])
named, sparse = x.with_names("row", "column"), (x * mask).to_sparse()
generator, spec = tx.Generator(1), tx.TensorSpec({"row": 6, "column": None}, dtype=tx.float32)
rows, large_integer, optimizer = a.tolist(), 1 << 40, tx.optim.AdamW([w])
jitted = tx.jit(lambda u, v, s: tx.scan(lambda h, r: ((h + r[0] * s).tanh(), h), 0.0, u @ v)[0])
picked = tx.jit(lambda u, i: u[i] * tx.rand(()))
fused = tx.fuse(lambda u, v: ((u @ v).tanh() * 2 + 1).sum())
n, learned = xp.array(a, float), xp.ones(8).requires_grad_()

class Double(tx.autograd.Function):
    @staticmethod
    def forward(context, u):
        context.save_for_backward(u)
        return u * 2

    @staticmethod
    def backward(context, g):
        return g * 2
"""
# Each line counts as one operation, though most make several calls.
OPERATIONS = """
tx.zeros((3, 4)), tx.full((2, 1, 2, 1, 2, 1), 1.5), tx.eye(3), tx.empty(0)
tx.arange(10), tx.linspace(0, 1, 5), tx.ones_like(x), tx.zeros(spec.shape[0])
tx.tensor(rows), tx.tensor([1, 2.5, 3j]), tx.tensor(range(5)), tx.tensor(large_integer)
tx.tensor([a[0], x[1]]), tx.tensor([np.float32(1), True]), tx.tensor([[], []])
tx.asarray(a), tx.asarray(a.astype(">f4")), tx.asarray(array.array("d", [1, 2]))
x.tolist(), x[0, 1].item(), float(x[1, 1]), x.astype("complex64").tolist()
x.numpy(), np.asarray(x.T), memoryview(x).tobytes()
x.astype("bfloat16").to(tx.float64), x.copy(), x.T.contiguous()
repr(x[0, :2]), x.shape, x.strides, x.dtype, x.device, len(x)
x.T, x.reshape(2, 2, 2, 3, 2).permute(4, 3, 2, 1, 0), x.flatten(), x.unsqueeze(0).expand(3, 6, 8)
x.split(2), x.unstack(), x.diagonal(), x.view(-1), list(x)
x[1:, ::-2], x[..., None], x[-1]
x[index], x[mask], x[[0, 1], [2, 3]], x[index, 1:]
z = x.copy(); z[index] = 1; z[mask] = 2; z[0] = a[1]; z[1:] += z[:-1]
x.gather(0, index[:, None]), x.scatter_reduce(0, index[:, None], x[:3, :1], "sum"), mask.nonzero()
tx.concat([x, x]), tx.stack([x, a]), tx.pad(x, 1), x.roll(1)
x + 1, x * a, 2**x, -x, x // 3, x == large_integer, tx.where(mask, x, 0.5), x.clip(1, 2)
tx.exp(x, out=tx.empty((6, 8))), x.copy().add_(x, alpha=2), tx.allclose(x, x)
x.sum(), x.max(0), x.argmin(1), x.var(), x.norm(3), x.logsumexp(1), tx.nanmean(x)
x.cumulative_sum(1), x.sort(), x.argsort(0), x.topk(2), tx.unique_counts(index)
(big + big.T).sum(0), big[:, :8] @ y
x @ y, x[0] @ y, index @ index, tx.outer(x[0], x[1])
tx.linalg.inv(x @ x.T + tx.eye(6)), tx.fft.rfft(x)
tx.einsum("ij,jk,kl->il", x, y, x), tx.einsum("ii", x[:, :6])
tx.tropical("ij,jk->ik", x, w).sum().backward()
(x @ w).relu().mean().backward(); w.grad = None
z = w * 1; z[0] = 0; z[index].sum().backward(retain_graph=True)
tx.grad(lambda u: tx.grad(lambda v: (v**3).sum())(u).sum())(x)
(w * w).exp()
Double.apply(w).sum().backward()
tx.nn.cross_entropy(x @ w, classes).backward(); optimizer.step(); optimizer.zero_grad()
tx.nn.layer_norm(w, y[0], y[1]).softmax(-1).dropout(0.5).sum().backward()
tx.nn.max_pool2d(tx.nn.conv2d(image, image[..., :3, :3]), 2).sum().backward()
tx.nn.scaled_dot_product_attention(image, image, image, is_causal=True).sum().backward()
fused(x, y), fused(x, w).backward()
tx.fuse(lambda u: u * 2 + 1)(x)
tx.fuse(lambda u: (u * 2 + 1).sum())(x.tile((4096, 1)))
jitted(x, y, 0.5), jitted(x, w, 0.5).backward(), picked(x, tx.tensor(1))
tx.jit(lambda u: u * 2 + 1)(x)
tx.rand(5), tx.randn((2, 3)), tx.randint(9, (4,)), tx.randperm(6)
tx.random.normal(generator, (3,)), generator.split(2), generator.fold_in(large_integer)
named.sum("row"), named.align_to("column", "row") * 2, named[0], spec.check(named)
sparse @ y, (sparse + sparse).to_dense(), sparse.T.sum(0), x.to_sparse()
pickle.loads(pickle.dumps([x, named, sparse])), copy.deepcopy(w)
held = []; pickle.loads(pickle.dumps(x, 5, buffer_callback=held.append), buffers=held)
np.from_dlpack(x), tx.from_dlpack(a), tx.from_dlpack(x), x.__dlpack__(), x.flip(0).__dlpack__()
with tx.scope() as scope: scope.keep(x + 1); x * 2
with tx.no_grad(), tx.defaults(dtype="float64"): w[0] * tx.ones(6)
n + 1, -n[0], n[1, 2] * n.T, n[0] @ n[1], n[index], list(n), xp.exp(n, out=xp.empty((6, 8))), n == a
z = xp.zeros((2, 8)); z[0] = n[1]; z[1, 1] = n[0, 0]; z[1:] += [1.5] * 8; z.shape = 16; z.sort()
n.sum(), n.max(axis=0), n.reshape(-1).take(index), xp.stack([n, n]), xp.array([1, 2.5]), n.var()
xp.split(n, 2), xp.linalg.qr(n), xp.add.reduce(n), xp.random.rand(2), np.sum(n), a + n, tx.exp(n)
z = n.copy(); loss = (z * learned).sum(); z[0] = 0; loss.backward(); learned.grad = None
with xp.errstate(all="call", call=lambda *_: None): xp.log(n), n / 0
""".strip().splitlines()
REFUSALS = [
    ("x + y", ValueError),
    ("x @ x", ValueError),
    ("x.reshape(5, -1)", ValueError),
    ("x.sum(7)", ValueError),
    ("x[9]", IndexError),
    ("x[index + 5]", IndexError),
    ("x & x", TypeError),
    ("index // 0", ZeroDivisionError),
    ("index.astype('int8') + large_integer", OverflowError),
    ("tx.tensor([rows[0], [1]])", ValueError),
    ("tx.tensor([1, None])", TypeError),
    ("tx.tensor([1, -1, large_integer**2])", OverflowError),
    ("tx.empty((large_integer, 1 << 15))", MemoryError),
    ("tx.concat([x, y])", ValueError),
    ("tx.einsum('ij,jk->iz', x, y)", ValueError),
    ("named + named.with_names('a', 'b')", ValueError),
    ("spec.check(y)", ValueError),
    ("sparse @ x", ValueError),
    ("w.numpy()", RuntimeError),
    ("z = w.exp(); z += 1; z.sum().backward()", RuntimeError),
    ("z = x + 1; z.close(); z + 1", RuntimeError),
    ("memoryview(x.astype('bfloat16'))", BufferError),
    ("fused(x, x)", ValueError),
    ("picked(x, tx.tensor(99))", IndexError),
    ("n + n.T", ValueError),
    ("n[9] = 0", IndexError),
    ("xp.concatenate([n, n.T])", ValueError),
    ("tx.jit(bool)(x[0, 0])", RuntimeError),
]


class Growth(NamedTuple):
    resident_bytes: int
    malloc_bytes: int  # in use, where the C library tells
    python_blocks: int
    references: int  # the greatest change in the count of any object that was there before


class MallocInfo(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]


LIBC = ctypes.CDLL(None)
# For any number of rounds. From 200 on, leaking one tensor, object or reference a round is more.
ALLOWED = Growth(resident_bytes=1 << 19, malloc_bytes=12_000, python_blocks=150, references=100)


def malloc_bytes():
    if not hasattr(LIBC, "mallinfo2"):
        return 0
    LIBC.mallinfo2.restype = MallocInfo
    counts = LIBC.mallinfo2().counts
    return counts[4] + counts[7]  # hblkhd and uordblks


def prepared(extra):
    namespace = {"array": array, "copy": copy, "np": np, "pickle": pickle, "tx": tx, "xp": xp}
    exec(SETUP, namespace)
    refusals = [
        f"try: {line}\nexcept {error.__name__}: pass\nelse: raise AssertionError({line!r})"
        for line, error in REFUSALS
    ]
    return [compile(line, line, "exec") for line in (*OPERATIONS, *refusals, *extra)], namespace


def growth(lines, namespace, rounds):
    """Run every line so many times in shuffled order, after enough to fill the caches."""
    shuffle = random.Random(0).shuffle

    def run(count):
        for _ in range(count):
            shuffle(lines)
            for line in lines:
                exec(line, namespace)

    def read():
        gc.collect()
        tx.empty_cache()
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        counts = np.fromiter(map(sys.getrefcount, watched), "uint32", len(watched))
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return counts, pages * mmap.PAGESIZE, malloc_bytes(), sys.getallocatedblocks()

    run(20)
    tracked = gc.get_objects()
    watched = [*{id(each): each for each in tracked + gc.get_referents(*tracked)}.values()]
    del tracked
    read()
    before = read()
    run(rounds)
    after = read()
    resident, allocated, blocks = (b - a for a, b in zip(before[1:], after[1:], strict=True))
    counts = before[0].nbytes  # which only the second reading holds
    changes = after[0].astype("int64") - before[0]
    return Growth(resident, allocated - counts, blocks, int(abs(changes).max()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operations", type=int, default=1_000_000)
    parser.add_argument("--also", action="append", default=[], help="a further line to run")
    options = parser.parse_args()
    lines, namespace = prepared(options.also)
    rounds = math.ceil(options.operations / len(lines))
    grown = growth(lines, namespace, rounds)
    print(f"After {rounds * len(lines):,} operations, {rounds:,} of each:")
    for name, found, most in zip(Growth._fields, grown, ALLOWED, strict=True):
        print(f"{name}: {found:+,}", "is a leak" if found > most else "is flat")
    return any(map(operator.gt, grown, ALLOWED))


if __name__ == "__main__":
    sys.exit(main())
