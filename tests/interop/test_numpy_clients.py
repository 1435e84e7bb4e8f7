"""Programs that use other libraries give the same with `tensorx.numpy` in place of NumPy."""

import os
import re
import subprocess
import sys
import warnings

import numpy
import pytest
from numpy_oracle import each, evaluate, samples_in

import tensorx as tx
import tensorx.numpy

_SCIPY = "integrate interpolate linalg ndimage optimize signal sparse spatial special stats"
_SKLEARN = "cluster datasets ensemble linear_model metrics model_selection"
MODULES = {
    **{name: f"scipy.{name}" for name in _SCIPY.split()},
    **{name: f"sklearn.{name}" for name in _SKLEARN.split()},
    **{"sla": "scipy.sparse.linalg", "pd": "pandas", "xr": "xarray", "Image": "PIL.Image"},
    **{"da": "dask.array", "einops": "einops", "torch": "torch"},
}
PREPARED = {
    "S": "sparse.csr_array(s.tolist())",
    "M": "sparse.csr_matrix(s.tolist())",
    "df": "pd.DataFrame(n.tolist(), [5, 6, 7], list('abcd'))",
    "ser": "pd.Series(w.tolist(), range(5, 12))",
    "A": "xr.DataArray(holes.T, dims=('t', 'c'), coords={'t': range(4)})",
}


def run(program, np):
    for name, text in PREPARED.items():
        program = f"{name} = {text}; {program}" if re.search(rf"\b{name}\b", program) else program
    used = set(re.findall(r"(?<![\w.])(\w+)\.", program)) & set(MODULES)
    names = {name: pytest.importorskip(MODULES[name]) for name in used}
    names |= {name: np.array(x) for name, x in samples_in(program).items()}
    with warnings.catch_warnings(action="ignore"):
        return evaluate(program, np, names)


def assert_agree(ours, theirs):
    if isinstance(theirs, tuple | list):
        for pair in zip(ours, theirs, strict=True):
            assert_agree(*pair)
    elif hasattr(theirs, "toarray"):
        assert_agree(ours.toarray(), theirs.toarray())
    else:
        for labels in ("dims", "index", "columns"):
            if hasattr(theirs, "dtype") or hasattr(theirs, "dtypes"):
                assert list(getattr(ours, labels, ())) == list(getattr(theirs, labels, ()))
        numpy.testing.assert_allclose(
            numpy.asarray(ours), numpy.asarray(theirs), 1e-6, 1e-9, strict=True
        )


SCIPY = """
    sparse.diags([v, w[1:]], [0, 1]), sparse.coo_array((v, (i, i[::-1]))), sparse.kron(m, S)
    S @ s, s @ S, M * s, s * M, S + s, s - S, S * s, s > S, S.maximum(s), M * np.array(2.0)
    S[s > 0], S[i[:3]], S.toarray(out=s), np.sqrt(abs(S)), np.asarray(M.sum(0)).ravel()
    sla.spsolve(S, m[0]), sla.gmres(sla.LinearOperator((4, 4), lambda x: np.dot(s, x)), m[0])[0]
    ndimage.gaussian_filter(m, 1), ndimage.label(b), ndimage.convolve(m, s, n), n
    signal.filtfilt(*signal.butter(1, 0.2), v), signal.convolve(v, [1, 2]), signal.hilbert(v)
    signal.find_peaks(v, height=-w)[0], linalg.cho_solve(linalg.cho_factor(s @ s.T), m[0])
    optimize.minimize(lambda x: (x @ x - v @ x, 2 * x - v), w, jac=True, method="L-BFGS-B").x
    optimize.minimize(lambda x: x @ x - v @ x, w, jac=lambda x: 2 * x - v, method="SLSQP").x
    optimize.least_squares(lambda x: s @ x - 1, m[0], lambda x: s, method="lm").x
    integrate.solve_ivp(lambda _, x: -s @ np.tanh(x), (0, 1), m[0], "BDF", np.sort(w)).y
    integrate.odeint(lambda x, _: np.array([x[1], -x[0]]), v[:2], np.sort(w))
    integrate.simpson(v, x=w), stats.norm.cdf(v)
    interpolate.CubicSpline(np.sort(w).tolist(), v)(w / 2), spatial.KDTree(m).query(n, 2)
    stats.ttest_ind(v, w)[:], stats.pearsonr(v.tolist(), w)[:], stats.describe(m)[:]
    special.erf(v), special.jv(i, w), special.softmax(m, 1), special.expit(v, out=w), w
    stats.truncnorm.rvs(0, 1, size=3, random_state=np.random.default_rng(0))
    stats.bootstrap((v,), np.mean, n_resamples=20, rng=np.random.default_rng(0)).standard_error
"""
SKLEARN = """
    linear_model.Lasso(0.01).fit(m.T, s[0]).predict(n.T), metrics.confusion_matrix(i, i[::-1])
    ensemble.BaggingRegressor(random_state=np.random.RandomState(0)).fit(s, m[0]).predict(s)
    cluster.KMeans(2, random_state=np.random.RandomState(0)).fit(s).labels_
    datasets.make_blobs(4, random_state=np.random.RandomState(0))
    model_selection.GridSearchCV(linear_model.Ridge(), {"alpha": w}, cv=2).fit(s, m[0]).best_score_
"""
PANDAS = """
    pd.Series(v, i), pd.DataFrame(m, columns=np.arange(4)), pd.DataFrame({"a": v, "b": w})
    copied = pd.Series(v); v[0] = 9; copied, pd.factorize(i), pd.cut(w, np.linspace(0, 1, 4)).codes
    ser[v > 0], ser.loc[v > 0], ser.iloc[v > 0], ser.iloc[i], df.iloc[:, m[0] > 0], df[b]
    df[m[:, 0] > 0] = 0; df[b] = 1; df.loc[5] = s[0]; df["e"] = v[:3]; df, df.set_index(i[:3])
    df + m, m - df, df * m[0], df > m, df @ s, v * ser, (ser > 0.5) & (v > 0), v[ser > 0.5]
    np.sqrt(ser), np.maximum(df, m), np.mean(ser), np.sum(df), np.where(df > 0.5, 1, 0)
    df.apply(np.sqrt), df.agg([np.mean, np.max]), df.apply(lambda c: np.sort(c)), ser.map(np.exp)
    ser.groupby(i).agg(np.mean), ser.groupby([i, v > 0]).transform(np.sum)
    ser.rolling(2).apply(np.ptp), df.where(b), np.asarray(df)
    ser.sample(3, random_state=np.random.default_rng(0), weights=w)
"""
OTHERS = """
    A.rolling(t=2).mean(), A.weighted(A[0].fillna(1)).mean("c"), A.where(A > 0), A.shift(t=1)
    xr.corr(A, A * A, "t"), A.idxmax("t"), A.differentiate("t"), A.round(1)
    A.polyfit("t", 1).polyfit_coefficients
    at = xr.DataArray(i[1:4] // 2, dims="z"); A.isel(t=at, c=at), A.isel(t=m[0] > 0), A.interp(t=w)
    A.chunk(t=2).rolling(t=2).mean().compute(), (da.from_array(k, 2) / 2 + m).compute()
    np.asarray(Image.fromarray(u[::-1])), einops.rearrange(m, "a b -> b a")
    torch.as_tensor(m).numpy(), torch.tensor(b).numpy(), np.from_dlpack(torch.from_dlpack(k))
"""


@each(SCIPY, SKLEARN, PANDAS, OTHERS)
def test_as_with_numpy(expression):
    assert_agree(run(expression, tensorx.numpy), run(expression, numpy))


def test_scipy_without_its_array_api():
    """The other tests run with it, and SciPy reads the setting only once."""
    pytest.importorskip("scipy")
    code = """if True:
        from test_numpy_clients import SCIPY, test_as_with_numpy
        for line in SCIPY.strip().splitlines():
            test_as_with_numpy(line.strip())
    """
    folders = [os.path.dirname(__file__), *sys.path]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(folders), "SCIPY_ARRAY_API": ""}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_only_a_plain_array_passes_for_numpys():
    np = tensorx.numpy
    x = np.ones(2)
    assert isinstance(x, numpy.ndarray) and x.__array_namespace__() is np and x.device == "cpu"
    assert not isinstance(np.asarray(tx.ones(2, requires_grad=True)), numpy.ndarray)
    assert not isinstance(tx.ones(2), numpy.ndarray)
    numpy.testing.assert_equal({"x": x}, {"x": x + 0})


def test_gradients_flow_through_scipy_and_xarray():
    np, signal = tensorx.numpy, pytest.importorskip("scipy.signal")
    xr = pytest.importorskip("xarray")

    def total(x):
        smooth = signal.fftconvolve(np.asarray(x), np.array([1.0, 2.0]), "valid")
        return xr.DataArray(smooth, dims="t").shift(t=1).rolling(t=2).mean().sum().data

    found = tx.grad(total)(tx.ones(5, dtype=tx.float64))
    numpy.testing.assert_allclose(found, [1, 2.5, 2, 0.5, 0], atol=1e-12)
