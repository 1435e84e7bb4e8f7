"""No public name goes without a case."""

import re
from pathlib import Path

from cases import arranging, elementwise, reductions, structure
from support import DTYPES

import tensorx as tx

# Names whose tests are written out, by the file that has them.
WRITTEN_OUT = {
    "casts": "astype can_cast finfo iinfo isdtype result_type dtype",
    "dask": "base",
    "clients": "to_numpy",
    "conversion": "item numpy tolist",
    "defaults": "DType Device defaults set_defaults device",
    "cuda": "cuda device_count is_available is_bf16_supported synchronize",
    "dlpack": "from_dlpack",
    "scope": "close scope",
    "matmul": "linalg matmul",
    "reductions": "cumulative_prod cumulative_sum dist meanall normall renorm stdall varall "
    "vector_norm",
    "structure": "Tensor T mT broadcast_arrays broadcast_shapes e inf is_contiguous itemsize "
    "meshgrid nan nbytes ndim newaxis pi shape size strides",
    "arranging": "allclose isclose polar to_device view_as_complex view_as_real",
    "nan_reductions": "cumprod cumsum logsumexp nanargmax nanargmin nancumprod nancumsum "
    "nanmax nanmean nanmin nanprod nanstd nansum nanvar",
    "ordering": "argsort isin searchsorted sort topk unique_all unique_counts unique_inverse "
    "unique_values",
    "cumulative": "cummax cummin logcumsumexp",
    "indexing": "index_put",
    "scatter": "put scatter scatter_reduce",
    "linalg": "cholesky cross det eig eigh eigvals eigvalsh inv matrix_norm matrix_power "
    "matrix_rank pinv qr slogdet solve svd svdvals trace",
    "linalg_solvers": "LinAlgError cholesky_solve lstsq lu_factor lu_solve matrix_exp "
    "solve_triangular",
    "fourier": "fft fft2 fftfreq fftn fftshift hfft ifft ifft2 ifftn ifftshift ihfft irfft irfft2 "
    "irfftn rfft rfft2 rfftfreq rfftn",
    "fourier_short_time": "istft stft",
    "statistics_quantiles": "median quantile",
    "statistics_counts": "bincount histogram",
    "statistics_signals": "convolve corrcoef cov interp",
    "special": "special gammaln digamma erfc erfcx erfinv ndtr log_ndtr ndtri logit expit xlogy "
    "i0 i1",
    "distributions": "gamma beta poisson binomial dirichlet truncated_normal choice",
    "files": "load load_metadata save",
    "memory": "empty_cache",
    "threads": "get_num_threads set_num_threads",
    "autograd": "backward detach grad no_grad requires_grad stop_gradient value_and_grad",
    "autograd_transforms": "checkpoint enable_grad register_hook retain_grad vjp",
    "vmap": "vmap",
    "forward_mode": "hessian jacfwd jacrev jvp",
    "tree": "tree",
    "autograd_custom": "Context Function autograd gradcheck",
    "optim": "AdamW SGD clip_grad_norm_ optim",
    "random": "Generator bernoulli bits_to_uniform categorical dropout exponential get_state "
    "gumbel integers manual_seed normal permutation rand randint randn random randperm set_state "
    "threefry4x32 topp uniform",
    "random_like": "rand_like randn_like",
    "nn": "batch_norm cross_entropy elu embedding gelu layer_norm leaky_relu linear log_softmax nn "
    "rms_norm silu softmax softplus",
    "nn_attention": "scaled_dot_product_attention",
    "nn_windows": "avg_pool2d conv2d max_pool2d",
    "einsum": "einmax einsum log_einsum outer_sum tropical",
    "names": "align_to names with_names",
    "specs": "TensorSpec layout spec strided",
    "fuse": "fuse",
    "jit": "jit",
    "control_flow": "cond scan while_loop",
    "checked": "checked",
    "sparse": "SparseTensor sparse to_dense to_sparse",
    "public_names": "show_config",
}


def test_every_public_name_has_a_case():
    covered = {*DTYPES, *(case.alias for case in elementwise.CASES)}
    covered |= {case.name for case in elementwise.CASES + reductions.CASES + arranging.CASES}
    covered |= {row[0] for row in structure.VIEWS + structure.METHODS + structure.CREATION}
    for topic, names in WRITTEN_OUT.items():
        (path,) = Path(__file__).parent.rglob(f"test_{topic}.py")
        words = re.findall(r"\w+", path.read_text())
        covered |= set(names.split()) & set(words)
    modules = (tx, tx.linalg, tx.fft, tx.cuda, tx.autograd, tx.nn, tx.optim, tx.random, tx.special)
    listed = [name for module in modules for name in module.__all__]
    public = {name for name in [*listed, *dir(tx.Tensor)] if name[0] != "_"}
    assert {name for name in public if not {name, name.removesuffix("_")} & covered} == set()


def test_show_config(capsys):
    tx.show_config()
    assert f"version: {tx.__version__}\n" in capsys.readouterr().out
