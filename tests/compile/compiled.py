"""Comparing compiled functions with the same functions run plainly."""

import numpy as np
from support import assert_same, make, read, sample, widened

import tensorx as tx


def tensors_in(result):
    return [x for x in tx.tree.leaves(result) if isinstance(x, tx.Tensor)]


def assert_agree(found, expected, exact=False, epsilons=16):
    for x, y in zip(tensors_in(found), tensors_in(expected), strict=True):
        assert (x.shape, x.dtype, x.device) == (y.shape, y.dtype, y.device)
        assert (x.names, x.requires_grad) == (y.names, y.requires_grad)
        x, y = x.detach(), y.detach()
        if exact or x.dtype.kind not in "fc":
            assert_same(x, read(y))
        else:  # a reduction adds in another order
            wanted, eps = widened(read(y)), tx.finfo(x.dtype).eps
            scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
            np.testing.assert_allclose(widened(read(x)), wanted, 0, epsilons * eps * scale)


def gradients(f, tensors):
    leaves = [x.detach().requires_grad_(x.dtype.kind in "fc") for x in tensors]
    results = [y for y in tensors_in(f(*leaves)) if y.requires_grad]
    weights = [make(sample(y.dtype.name, y.shape, seed=9 + i)) for i, y in enumerate(results)]
    if results:
        sum((y * w).real.sum() for y, w in zip(results, weights, strict=True)).backward()
    return [x.grad for x in leaves if x.grad is not None]


def operands(dtype, *shapes, layout="contiguous"):
    """Tensors on memory of their own, since `fuse` puts off nothing that an array could change."""
    made = [make(sample(dtype, shape, seed=i), layout) for i, shape in enumerate(shapes)]
    return [x.copy() for x in made] if layout == "contiguous" else made
