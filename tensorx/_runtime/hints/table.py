"""What users of PyTorch and NumPy type, and how tensorx spells it.

A key lists guesses, with spaces between them. `{name}` in the advice stands for the guess.
"""

_DTYPES = {
    "float": "float32",
    "double": "float64",
    "half": "float16",
    "long": "int64",
    "int": "int32",
    "short": "int16",
    "cfloat": "complex64",
    "cdouble": "complex128",
}
_INVERSES = ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")
_MODULES = "use the functions of tx.nn with a dict of parameters, or tensorx.dsl"
_PRODUCT = "use a @ b, or tx.vecdot or tx.tensordot"
_UNIQUE = "use tx.unique_values, tx.unique_counts, tx.unique_inverse or tx.unique_all"
_OWN_STREAM = "for a stream of your own, use x, g = tx.random.normal(g, shape) and its kin"
_TILE = "PyTorch's x.repeat(4, 1) is x.tile((4, 1)), and NumPy's is x.repeat(4, axis=1)"

# Guessed both as x.name and as tx.name.
_EITHER = {
    "clone": "use x.copy()",
    "numel nelement": "use x.size",
    "t": "use x.T",
    "clamp": "use x.clip(min, max)",
    "clamp_min": "use x.clip(min=...)",
    "clamp_max": "use x.clip(max=...)",
    "unbind": "use x.unstack(axis)",
    "dot mm bmm mv inner": _PRODUCT,
    "addmm": "use c + a @ b, or tx.nn.linear",
    "unique": _UNIQUE,
    "repeat_interleave": "use x.repeat(repeats, axis=...)",
    "index_select": "use x.take(indices, axis)",
    "take_along_dim": "use x.take_along_axis(indices, axis)",
    "masked_select": "use x[mask]",
    "narrow select": "use an index, as in x[:, start:stop]",
    "scatter_add index_add": 'use x.scatter_reduce(axis, index, source, "sum")',
    "movedim": "use tx.moveaxis(x, source, destination)",
    "swapdims": "use x.swapaxes(axis1, axis2)",
    "amax": "use x.max(axis)",
    "amin": "use x.min(axis)",
    "absolute fabs": "use x.abs()",
    "conjugate": "use x.conj()",
    "true_divide": "use a / b",
    "inverse": "use tx.linalg.inv(x)",
    "diag": "use x.diagonal() to read a diagonal, or tx.einsum('i => ii', x) to make one",
    "argwhere": "use tx.stack(x.nonzero(), 1)",
    "multinomial": "use tx.random.categorical(g, x.log()), or x.topp(1.0) for one draw a row",
    "is_floating_point": 'use x.dtype.kind == "f"',
    "is_complex": 'use x.dtype.kind == "c"',
    "sgn": "use x.sign()",
    "logit": "use tx.log(x / (1 - x))",
    **{f"arc{name}": f"use tx.a{name}" for name in _INVERSES},
}

TENSOR = _EITHER | {
    **{guess: f"use x.to(tx.{dtype})" for guess, dtype in _DTYPES.items()},
    "bool bfloat16": "use x.to(tx.{name})",
    "byte": "use x.to(tx.uint8)",
    "cuda cpu": 'use x.to("{name}")',
    "is_cuda": 'use x.device.type == "cuda"',
    "type": "use x.to(dtype) to cast, or x.dtype",
    "type_as": "use x.to(other.dtype)",
    "dim ndimension": "use x.ndim",
    "stride": "use x.strides, which are in bytes",
    "element_size": "use x.itemsize",
    "data": "use x.detach(), and write to a parameter under tx.no_grad()",
    "detach_": "use x = x.detach()",
    "grad_fn is_leaf": "use x.requires_grad to see whether operations on x are recorded",
    "view_as": "use x.view(other.shape)",
    "reshape_as": "use x.reshape(other.shape)",
    "expand_as": "use x.expand(other.shape)",
    "unflatten resize resize_": "use x = x.reshape(shape)",
    "squeeze_ unsqueeze_ transpose_ t_": "use the form without the underscore, which gives a view",
    "clamp_": "use x.clip_(min, max)",
    "scatter_add_ index_add_": 'use x.scatter_reduce_(axis, index, source, "sum")',
    "addcmul_": "use x.add_(a * b, alpha=value)",
    "addcdiv_": "use x.add_(a / b, alpha=value)",
    "fill": "use x.fill_(value)",
    "flat": "use x.flatten()",
    "tobytes": "use x.numpy().tobytes()",
    "equal": "use a == b, or bool((a == b).all()) for one answer",
    "values indices": "max, min and sort give the values alone; use argmax, argmin or argsort "
    "for the positions, or topk for both",
    "where": "use tx.where(condition, x, other)",
    "searchsorted": "use tx.searchsorted(x, keys)",
    "det trace cholesky": "use tx.linalg.{name}(x)",
    "cross": "use tx.linalg.cross(x, other)",
    "greater less greater_equal less_equal not_equal": "use the operator, or tx.{name}",
    "multiply_ divide_ subtract_": "use x.mul_, x.div_ or x.sub_",
    "median nanmedian quantile fmax fmin hsplit vsplit fliplr flipud": "use np.{name}, "
    "which takes tensors",
    "bernoulli": "use tx.empty_like(x).bernoulli_(x)",
    "get_device": "use x.device",
    "is_sparse": "use x.layout is tx.sparse",
    "tofile": "use tx.save(path, x)",
    "new_tensor": "use tx.tensor(data, dtype=x.dtype, device=x.device)",
    "new_empty": "use tx.empty(shape, dtype=x.dtype, device=x.device)",
    "new_full": "use tx.full(shape, value, dtype=x.dtype, device=x.device)",
}

# Those of the above whose advice holds for a sparse tensor.
SPARSE = "clone cpu cuda dim double float half long numel t type"

# Properties here, and methods there.
CALLED = {"size": "use x.shape or x.shape[axis]; x.size is the number of elements"}

# By module. One that is not listed is looked for in the other modules, and then in NumPy.
MODULES = {
    "tensorx": _EITHER
    | {guess: f"use tx.{dtype}" for guess, dtype in _DTYPES.items()}
    | {
        "float": "use tx.float32, or tx.float64 for Python's and NumPy's float",
        "int": "use tx.int32, or tx.int64 for Python's and NumPy's int",
        "int_ intp": "use tx.int64",
        "bool_": "use tx.bool",
        "cat concatenate append": "use tx.concat([a, b], axis)",
        "array": "use tx.tensor(data), or tx.asarray(data) to share its memory",
        "from_numpy as_tensor": "use tx.asarray(data)",
        "ascontiguousarray": "use x.contiguous()",
        "FloatTensor": "use tx.tensor(data, dtype=tx.float32)",
        "LongTensor": "use tx.tensor(data, dtype=tx.int64)",
        "ndarray": "use tx.Tensor",
        "is_tensor": "use isinstance(x, tx.Tensor)",
        "dtype": "use a dtype such as tx.float32, whose class is tx.DType",
        "device": 'use a name such as "cuda", or tx.Device("cuda")',
        "Size": "use a tuple",
        "power float_power": "use tx.pow",
        "mod": "use tx.remainder",
        "invert bitwise_not": "use tx.bitwise_invert",
        "left_shift right_shift": "use tx.bitwise_{name}",
        "around rint": "use tx.round",
        "range": "use tx.arange",
        "fromfunction": "use tx.from_function",
        "issubdtype": "use tx.isdtype",
        "complex": "use a + 1j * b, or the dtype tx.complex64",
        "cdist": "use (a[:, None] - b).norm(2, -1)",
        "sparse_coo_tensor": "use tx.SparseTensor(indices, values, shape)",
        "identity": "use tx.eye",
        "array_equal": "use a.shape == b.shape and bool((a == b).all())",
        "array_split tensor_split": "use tx.chunk for a count of pieces, or tx.split for sizes",
        "broadcast_tensors": "use tx.broadcast_arrays",
        "normal": "use tx.empty(shape).normal_(mean, std)",
        "bernoulli": "use tx.empty_like(p).bernoulli_(p)",
        "randint_like": "use tx.randint(low, high, x.shape)",
        "seed": "use tx.manual_seed(seed)",
        "inference_mode": "use tx.no_grad()",
        "compile": "use tx.jit, or tx.fuse",
        "set_default_dtype": "use tx.set_defaults(dtype=...)",
        "set_default_device": "use tx.set_defaults(device=...)",
        "savez savez_compressed": 'use tx.save("file.npz", {"key": x})',
        "dask dsl": "use import tensorx.{name} first",
    },
    "tensorx.linalg": {
        "norm": "use tx.linalg.vector_norm, tx.linalg.matrix_norm or tx.norm",
        "multi_dot": "use a @ b @ c, or tx.einsum, which chooses a cheap order",
    },
    "tensorx.fft": {},
    "tensorx.random": {
        "rand randn": "use tx.{name}(shape), with a tuple",
        "random random_sample": "use tx.rand(shape)",
        "standard_normal": "use tx.randn(shape)",
        "randint": "use tx.randint(low, high, shape)",
        "seed manual_seed": "use tx.manual_seed(seed)",
        "default_rng RandomState": f"use g = tx.Generator(seed); {_OWN_STREAM}",
        "shuffle": "use x[tx.randperm(len(x))]",
        "choice": "use x[tx.randint(len(x), shape)], or tx.random.categorical for weights",
    },
    "tensorx.nn": {
        "Module Sequential ModuleList": _MODULES,
        "Parameter": "use x.requires_grad_()",
        "functional": "use tx.nn itself, as in tx.nn.relu(x)",
        "init": "use x.normal_(), x.uniform_() or x.zero_(), under tx.no_grad()",
        "Linear": f"use tx.nn.linear(x, weight, bias); in place of layers, {_MODULES}",
        "Conv2d": "use tx.nn.conv2d(x, weight, bias)",
        "Embedding": "use tx.nn.embedding(indices, weight)",
        "LayerNorm": "use tx.nn.layer_norm(x, weight, bias)",
        "BatchNorm1d BatchNorm2d": "use tx.nn.batch_norm",
        "MaxPool2d": "use tx.nn.max_pool2d",
        "Dropout": "use tx.nn.dropout(x, p, training)",
        "ReLU": "use tx.nn.relu(x)",
        "GELU": "use tx.nn.gelu(x)",
        "CrossEntropyLoss": "use tx.nn.cross_entropy(logits, target)",
        "MSELoss mse_loss": "use (x - target).square().mean()",
        "one_hot": "use tx.eye(classes)[indices]",
        "pad": "use tx.pad, which takes a pair for each axis from the first",
        "utils": "use tx.optim.clip_grad_norm_ to clip gradients",
    },
    "tensorx.optim": {"Adam": "use tx.optim.AdamW(params, weight_decay=0)"},
    "tensorx.cuda": {"manual_seed manual_seed_all": "use tx.manual_seed, for all devices"},
}

# The parameters that a keyword may stand for. The first that the function has is named.
KEYWORDS = {
    "dim dims": "axis axes",
    "axis": "axes",
    "axes": "axis",
    "keepdim": "keepdims",
    "dim0": "axis1 first",
    "dim1": "axis2 second",
    "start_dim": "start",
    "end_dim": "end",
    "size newshape": "shape",
    "input a self": "x x1 logits indices",
    "other b exponent": "x2 y",
    "tensors": "arrays",
    "src": "source",
    "index": "indices",
    "a_min": "min",
    "a_max": "max",
    "diagonal": "k",
    "shifts": "shift",
    "reps": "repetitions",
    "steps": "num",
    "end": "stop",
    "p": "ord",
    "ord": "p",
    "ddof": "correction",
    "rcond": "rtol",
    "loc": "mean",
    "scale": "std",
    "split_size split_size_or_sections": "sizes",
    "map_location": "device",
}

# Keywords that are more than another name, as "keyword" or "function:keyword".
OTHER_KEYWORDS = {
    "unbiased": "use correction=1 for True, or correction=0 for False",
    "varall:unbiased stdall:unbiased": "use biased=, which is its opposite",
    "generator": _OWN_STREAM,
    "non_blocking pin_memory memory_format weights_only allow_pickle": "leave it out",
    "where initial order decimals": "use NumPy's own function, which takes tensors",
    "as_tuple": "the result is always a tuple; for one matrix, use tx.stack(x.nonzero(), 1)",
    "rounding_mode": 'use a // b for "floor", and (a / b).trunc() for "trunc"',
    "diagonal:dim1 diagonal:dim2": "use axis1= and axis2=",
    "uniform_:a uniform_:b uniform_:to": "use low= and high=",
    "pad:value": "use constant_values=",
    "normalized_shape": "leave it out, since the last axis is normalised",
    "searchsorted:right": 'use side="right"',
    "sort:kind argsort:kind": "leave it out, since sorts are stable",
}

# Calls with other arguments, by function. calls.py says when each kind applies.
LOOSE_SIZES = "broadcast_to empty flip ones permute permute_dims rand randn reshape tile zeros"
CALLS = {
    "repeat": _TILE,
    "max": "for the greater of two tensors, use tx.maximum(a, b)",
    "min": "for the lesser of two tensors, use tx.minimum(a, b)",
    "std std_ var var_": "use correction=1 for PyTorch's unbiased, and keepdims= by keyword",
    "transpose": "for a new order of all axes, use x.permute(2, 0, 1)",
    "concat stack hstack vstack": "use one list of tensors, as in tx.{name}([a, b])",
    "round round_": "for decimals, use (x * 100).round() / 100, or np.round",
    "layer_norm rms_norm": "leave out normalized_shape, as in tx.nn.{name}(x, weight)",
    "normal uniform": "for the default stream, use tx.empty(shape).{name}_(a, b)",
    "permutation": "for the default stream, use tx.randperm(n)",
    "save": "the path comes first, as in tx.save(path, data)",
}
DEVICES = {"gpu GPU CUDA": 'use "cuda"', "CPU": 'use "cpu"', "mps xpu tpu": 'use "cpu" or "cuda"'}


def advice(table: dict[str, str], guess: str) -> str | None:
    found = next((text for guesses, text in table.items() if guess in guesses.split()), None)
    return found and found.replace("{name}", guess)
