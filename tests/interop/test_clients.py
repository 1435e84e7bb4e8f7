"""Other libraries on tensors, against the same program on NumPy's arrays."""

import warnings
from importlib import import_module

import numpy as np
import pytest
from support import sample

import tensorx as tx

DATA = {
    "x": sample("float64", (30, 4), (-2, 2)),
    "y": sample("float64", 30, (-2, 2), seed=1),
    "k": sample("int64", 30, (0, 2), seed=2),
}


def lines(text):
    return [each.strip() for line in text.strip().splitlines() for each in line.split(";")]


def names_from(package, modules):
    pytest.importorskip(package)
    return {name: import_module(f"{package}.{name}") for name in modules.split()}


def both(program, names, prepare=dict):
    """Return what the program gives on tensors, and on arrays."""
    with warnings.catch_warnings(action="ignore"):
        return [
            eval(program, names | {"np": np} | prepare({k: make(v) for k, v in DATA.items()}))
            for make in (tx.tensor, np.array)
        ]


def assert_agree(actual, expected, is_tensor=None):
    assert is_tensor is None or isinstance(actual, tx.Tensor) == is_tensor
    np.testing.assert_allclose(np.asarray(actual), np.asarray(expected), 1e-6, 1e-9, strict=True)


SKLEARN = """
    decomposition.PCA(2, svd_solver="full").fit_transform(x)
    decomposition.PCA(2, svd_solver="covariance_eigh").fit_transform(x)
    linear_model.Ridge(solver="svd").fit(x, y).predict(x)
    linear_model.RidgeClassifier(solver="svd").fit(x, k).predict(x)
    linear_model.LogisticRegression().fit(x, k).predict_proba(x)
    discriminant_analysis.LinearDiscriminantAnalysis().fit(x, k).predict_proba(x)
    naive_bayes.GaussianNB().fit(x, k).predict_proba(x)
    mixture.GaussianMixture(2, init_params="random", random_state=0).fit(x).means_
    preprocessing.StandardScaler().fit_transform(x); preprocessing.MinMaxScaler().fit_transform(x)
    preprocessing.PolynomialFeatures().fit_transform(x); metrics.pairwise.rbf_kernel(x)
    metrics.confusion_matrix(k, k[::-1]); metrics.roc_curve(k > 0, y)[0]
    model_selection.train_test_split(x, random_state=0)[0]
    model_selection.cross_val_predict(linear_model.Ridge(solver="svd"), x, y)
"""
SKLEARN_MODULES = """cluster decomposition discriminant_analysis ensemble linear_model metrics
    mixture model_selection naive_bayes preprocessing"""


@pytest.mark.parametrize("program", lines(SKLEARN))
def test_scikit_learn_with_dispatch(program):
    names = names_from("sklearn", SKLEARN_MODULES)
    with import_module("sklearn").config_context(array_api_dispatch=True):
        assert_agree(*both(program, names), is_tensor=True)


@pytest.mark.parametrize(
    "program",
    [
        "cluster.KMeans(2, random_state=0).fit(x).cluster_centers_",
        "ensemble.RandomForestClassifier(3, random_state=0).fit(x, k).predict(x)",
    ],
)
def test_scikit_learn_without_dispatch(program):
    assert_agree(*both(program, names_from("sklearn", SKLEARN_MODULES)), is_tensor=False)


SCIPY = """
    stats.zscore(x); stats.skew(x); stats.describe(x).variance; stats.ttest_ind(x, x + 1).pvalue
    stats.pearsonr(x[:, 0], y).pvalue; stats.entropy(abs(x)); stats.quantile(x, 0.3); stats.iqr(y)
    special.logsumexp(x, 1); special.softmax(x, 1); special.gammaln(abs(x)); fft.rfft(y); fft.dct(x)
    signal.fftconvolve(y, y); signal.hilbert(y); ndimage.gaussian_filter(x, 1)
    integrate.cumulative_trapezoid(y); optimize.rosen(y)
"""
SCIPY_ON_ARRAYS = """
    linalg.expm(x[:4]); spatial.distance.cdist(x, x); sparse.eye_array(30) @ x; stats.norm.pdf(y)
    optimize.minimize(lambda v: (v ** 2).sum(), y[:2]).x
"""


@pytest.mark.parametrize("program", lines(SCIPY) + lines(SCIPY_ON_ARRAYS))
def test_scipy(program):
    modules = "fft integrate linalg ndimage optimize signal sparse spatial special stats"
    actual, expected = both(program, names_from("scipy", modules))
    assert_agree(actual, expected, is_tensor=True if program in lines(SCIPY) else None)


EINOPS = """
    array_api.rearrange(x, "(a b) c -> b (c a)", a=5); array_api.reduce(x, "(a 5) c -> c", "mean")
    array_api.repeat(y, "a -> a 2"); array_api.pack([x, y], "a *")[0]
    array_api.unpack(x, [[1], [3]], "a *")[1]
"""


@pytest.mark.parametrize("program", lines(EINOPS))
def test_einops(program):
    assert_agree(*both(program, names_from("einops", "array_api")), is_tensor=True)


XARRAY = """
    a * b + 1; a - a.mean("t"); a.sum(); a.std("t"); a.var("c", ddof=1); a.std("t", skipna=False)
    a.max("t"); a.prod("c"); a.argmax("t"); a.cumsum("t"); n.cumsum("t"); a.count("t"); a.T
    a.transpose("c", "t"); a.isel(t=[1, 3]); a.sel(t=3); a.where(a > 0, np.nan); a.fillna(0)
    a.dropna("t"); a.clip(0, 1); np.exp(a); a.dot(b); xr.dot(a, a, dim="t"); a.diff("t")
    a.pad(t=1, mode="reflect"); a.pad(t=(1, 0), constant_values=0); a.shift(t=1, fill_value=0)
    a.roll(t=2); a.coarsen(t=2).mean(); a.groupby(a.t % 2).mean(); xr.concat([a, a], "new")
    a.stack(z=("t", "c")); a.sortby("t", ascending=False); a.integrate("t"); xr.zeros_like(a)
    x[0] + a; np.add(x[0], a); a.chunk(t=7).mean("t").compute(); a.chunk(t=7).std("t").compute()
    a.where(a > 0); n.where(n > 0); a.shift(t=1); n.shift(t=1); a.pad(t=1); a.reindex(t=[1, 99])
    a.rolling(t=3).mean(); a.rolling(t=3, center=True, min_periods=1).std(); a.rolling(t=2).max()
    a.weighted(abs(b)).mean("c"); xr.corr(a, a * a, "t"); xr.cov(a, a); a.sum("t", min_count=2)
"""


@pytest.mark.parametrize("program", lines(XARRAY))
def test_xarray(program):
    xr = pytest.importorskip("xarray")
    pytest.importorskip("tensorx.dask")

    def labelled(data):
        data["x"][2, 1] = np.nan
        return data | {
            "a": xr.DataArray(data["x"], dims=("t", "c"), coords={"t": range(30)}),
            "b": xr.DataArray(data["y"][:4], dims="c"),
            "n": xr.DataArray(data["k"], dims="t"),
        }

    actual, expected = both(program, {"xr": xr}, labelled)
    assert actual.dims == expected.dims
    assert_agree(actual.data, expected.data, is_tensor=True)


PANDAS = """
    pd.Series(y); pd.DataFrame(x, columns=list("abcd")); pd.Index(k); s + y; y + s; np.add(y, s)
    pd.DataFrame({"y": y, "k": k}).groupby("k").y.mean(); s > y; s.iloc[k]; s.where(y > 0)
    s * y[0]; s.to_frame().assign(z=y); s[y > 0]; s.loc[y > 0]; s.iloc[y > 0]
"""


@pytest.mark.parametrize("program", lines(PANDAS))
def test_pandas(program):
    pd = pytest.importorskip("pandas")
    actual, expected = both(program, {"pd": pd, "s": pd.Series(DATA["y"] ** 2, range(5, 35))})
    assert type(actual) is type(expected) and actual.equals(expected)


def test_pandas_data_becomes_a_tensor():
    pd = pytest.importorskip("pandas")
    assert_agree(tx.tensor(pd.DataFrame(DATA["x"])), DATA["x"], is_tensor=True)


MATPLOTLIB = """
    axes.plot(y, x); axes.scatter(y, y * y, c=k, s=abs(y) * 20); axes.imshow(x); axes.hist(x)
    axes.bar(k, y); axes.contourf(x); axes.errorbar(y, y, abs(y)); axes.boxplot(x)
    axes.fill_between(y, y, y + 1); axes.plot(y), axes.set_ylim(y.mean(), y.max())
"""


@pytest.mark.parametrize("program", lines(MATPLOTLIB))
def test_matplotlib_draws_the_same_picture(program):
    names = names_from("matplotlib", "figure backends.backend_agg")

    def with_axes(data):
        return data | {"axes": names["figure"].Figure((1, 1)).add_axes((0, 0, 1, 1))}

    def pixels(axes):
        axes.set_axis_off()
        canvas = names["backends.backend_agg"].FigureCanvasAgg(axes.figure)
        canvas.draw()
        return bytes(canvas.buffer_rgba())

    actual, expected = (pixels(axes) for *_, axes in both(f"{program}, axes", {}, with_axes))
    assert actual == expected != pixels(with_axes({})["axes"])


def test_to_numpy_shares_memory():
    x = tx.zeros(2)
    x.to_numpy()[0] = 1
    assert x.tolist() == [1, 0]


def test_a_dtype_passes_for_numpys():
    assert tx.float32 == np.float32 == tx.float32.type and tx.bool == bool  # noqa: E721
    assert tx.float32 == "float32" and tx.float32 == np.dtype("f4") and not tx.float32.hasobject
    assert all(tx.float32 != other for other in (tx.int32, float, np.dtype(">f4"), "x", None, 11))
    assert isinstance(tx.float32, np.dtype) and not isinstance(tx.bfloat16, np.dtype)
    # From 2.6 on, NumPy's isdtype takes only its own dtypes.
    given = np.dtype if np.lib.NumpyVersion(np.__version__) >= "2.6.0" else lambda dtype: dtype
    assert np.isdtype(given(tx.float32), "real floating")
    assert not np.isdtype(given(tx.int8), "real floating")


@pytest.mark.parametrize(
    "program",
    [
        "pd.Series(x)",
        "pd.Series([1.0, 2.0]) + x",
        "Figure().gca().plot(x)",
        "xr.DataArray(x).values",
    ],
)
def test_clients_do_not_lose_the_graph_silently(program):
    names = {"pd": pytest.importorskip("pandas"), "xr": pytest.importorskip("xarray")}
    names["Figure"] = pytest.importorskip("matplotlib.figure").Figure
    with pytest.raises(RuntimeError, match="detach"):
        eval(program, names | {"x": tx.ones(2, requires_grad=True)})


def test_gradients_flow_through_einops_scipy_and_xarray():
    special = pytest.importorskip("scipy.special")
    x = tx.tensor(DATA["x"], requires_grad=True)
    moved = pytest.importorskip("einops.array_api").rearrange(x, "a b -> b a")
    shares = pytest.importorskip("xarray").DataArray(special.softmax(moved, 1), dims=("b", "a"))
    shares.isel(a=0).sum().data.backward()
    expected = special.softmax(DATA["x"], 0)
    assert_agree(x.grad, expected[0] * (np.eye(30, 1) - expected))


def test_scipys_sparse_arrays_are_not_made_dense_unasked():
    with pytest.raises(TypeError, match=r"^tensor: .*from_scipy"):
        tx.tensor(pytest.importorskip("scipy.sparse").eye_array(2))
