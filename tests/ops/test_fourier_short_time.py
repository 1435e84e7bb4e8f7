"""`stft` and `istft` against frames that are taken one by one."""

import numpy as np
import pytest
from support import assert_close, make, sample

import tensorx as tx

pytestmark = pytest.mark.each_device(share=0.2)
NUMPY_MODES = {
    "reflect": "reflect",
    "constant": "constant",
    "replicate": "edge",
    "circular": "wrap",
}


def assert_near(got, exact, dtype):
    assert_close(got, exact, dtype, 32, np.abs(exact).max())


def hann(n):
    return np.hanning(n + 1)[:-1]


def spectra(x, window, hop):
    starts = range(0, x.shape[-1] - len(window) + 1, hop)
    return np.stack([np.fft.fft(x[..., i : i + len(window)] * window) for i in starts], -1)


@pytest.mark.parametrize("n", [8, 9])
@pytest.mark.parametrize("mode", NUMPY_MODES)
def test_centred_frames(mode, n):
    x = sample("float64", (2, 3, 25))
    padded = np.pad(x, [(0, 0), (0, 0), (4, 4)], NUMPY_MODES[mode])
    exact = spectra(padded, np.pad(hann(5), ((n - 5) // 2, 2)), 3)
    got = tx.stft(make(x, "transposed"), n, 3, 5, make(hann(5)), pad_mode=mode)
    assert_near(got, exact[..., :5, :], "complex128")


def test_the_options_of_stft():
    x, z = sample("float32", 30), sample("complex64", 30)
    exact = spectra(x, np.ones(8), 2)
    assert_near(tx.stft(make(x), 8, center=False, onesided=False), exact, "complex64")
    pairs = np.stack([exact.real, exact.imag], -1)[:5] / 8**0.5
    got = tx.stft(make(x), 8, center=False, normalized=True, return_complex=False)
    assert_near(got, pairs, "float32")
    exact = spectra(z, np.pad(np.ones(4), 2), 11)
    assert_near(tx.stft(make(z), 8, 11, 4, center=False), exact, "complex64")
    assert tx.stft(tx.zeros((0, 30)), 8).shape == (0, 5, 16)


@pytest.mark.parametrize(("n", "width"), [(8, 4), (8, 3), (9, 4), (8, 8), (24, 4)])
def test_windows_aligned_to_the_signal(n, width):
    x, window, before = sample("float64", (2, 20)), hann(width) + 1, (n - width) // 2
    pieces = np.lib.stride_tricks.sliding_window_view(x, width, -1) * window
    exact = np.fft.rfft(np.pad(pieces, [(0, 0), (0, 0), (before, n - width - before)])).mT
    for hop in (1, 3):
        got = tx.stft(make(x), n, hop, width, make(window), center=False, align_to_window=True)
        assert_near(got, exact[..., ::hop], "complex128")


@pytest.mark.parametrize(("n", "hop", "samples"), [(16, 4, 100), (15, 7, 99), (12, 1, 8)])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_istft_undoes_stft(dtype, n, hop, samples):
    x = sample(dtype, (2, samples))
    options = {"window": make(hann(n).astype(x.real.dtype)), "normalized": n == 15}
    y = tx.stft(make(x), n, hop, **options)
    got = tx.istft(y, n, hop, length=samples, return_complex=dtype == "complex128", **options)
    assert_near(got, x, dtype)


def test_istft_weights_frames_that_disagree():
    z, window = sample("complex128", (5, 6)), hann(8) + 0.1
    total, weight = np.zeros(23), np.zeros(23)
    for i in range(6):
        total[3 * i : 3 * i + 8] += np.fft.irfft(z[:, i]) * window
        weight[3 * i : 3 * i + 8] += window**2
    exact, z, window = total / weight, make(z), make(window)
    assert_near(tx.istft(z, 8, 3, window=window, center=False), exact, "float64")
    assert_near(tx.istft(z, 8, 3, window=window), exact[4:-4], "float64")
    assert_near(tx.istft(z, 8, 3, window=window, length=22), np.pad(exact[4:], (0, 3)), "float64")
    assert tx.istft(z[None][:0], 8, 3).shape == (0, 15)


@pytest.mark.parametrize("transform", [lambda f: f, tx.jit])
def test_windows_must_overlap(transform):
    inverse = transform(lambda z, window: tx.istft(z, 8, 8, window=window, center=False))
    z = make(sample("complex128", (5, 3)))
    assert inverse(z, make(hann(8) + 1)).shape == (24,)
    with pytest.raises(ValueError, match=r"^istft: the windows overlap to zero"):
        inverse(z, make(hann(8)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, _: tx.stft(x[0], 4), "last axis"),
        (lambda x, _: tx.stft(x, 3), "hop_length"),
        (lambda x, _: tx.stft(x, 0, 1), "win_length <= n_fft"),
        (lambda x, _: tx.stft(x, 4, win_length=5), "win_length <= n_fft"),
        (lambda x, _: tx.stft(x, 4, window=x), "window must have the shape"),
        (lambda x, _: tx.stft(x, 11, center=False), "does not fit"),
        (lambda x, _: tx.stft(x, 4, align_to_window=False), "center=False"),
        (lambda x, _: tx.stft(x, 16, 1, 11, center=False, align_to_window=True), "window of 11"),
        (lambda x, _: tx.stft(x, 20), "cannot pad"),
        (lambda x, _: tx.stft(x, 4, pad_mode="edge"), "pad_mode"),
        (lambda x, _: tx.stft(x * 1j, 4, onesided=True), "onesided"),
        (lambda _, z: tx.istft(z.real, 8), "complex spectra"),
        (lambda _, z: tx.istft(z[:, :0], 8), "frames"),
        (lambda _, z: tx.istft(z, 12), "7 frequencies"),
        (lambda _, z: tx.istft(z, 8, 5, 4), "gaps"),
        (lambda _, z: tx.istft(z, 8, return_complex=True), "onesided"),
        (lambda _, z: tx.istft(z, 5, window=z[:, 0]), "complex window"),
        (lambda _, z: tx.istft(z, 8, length=-1), "length"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((TypeError, ValueError), match=f"^i?stft: .*{message}"):
        call(tx.ones(10), tx.ones((5, 3), dtype="complex64"))
