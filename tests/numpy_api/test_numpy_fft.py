"""`numpy.fft`."""

import numpy
import pytest
from numpy_oracle import (
    check_compiled,
    check_device,
    check_gradient,
    check_plain,
    check_tensors,
    each,
)

import tensorx as tx
import tensorx.numpy

SAMPLE = """
    np.fft.fftshift(t), np.fft.ifftshift(v), np.fft.ifftshift(t, 1), np.fft.fftshift(m, (0,))
"""
SMOOTH = """
    np.fft.fft(v), np.fft.ifft(z, 6, 0), np.fft.fft(m.T, 2, norm="forward")
    np.fft.rfft(v, norm="ortho"), np.fft.irfft(z), np.fft.irfft(m, 5, 0)
    np.fft.hfft(z), np.fft.ihfft(v, 4, norm="forward")
    np.fft.fftn(t), np.fft.ifftn(z, (2, -1), [0, 1]), np.fft.fft2(t.mT), np.fft.ifft2(z)
    np.fft.rfftn(t, axes=(2, 0)), np.fft.irfftn(z), np.fft.rfft2(m, (4, 3)), np.fft.irfft2(t)
    y = z * 0; np.fft.fft(m, out=y); y
    y = z * 0; np.fft.ifftn(z, out=y); y
"""
EXACT = """
    np.fft.fft(f), np.fft.ifft(f), np.fft.irfft(f), np.fft.hfft(f), np.fft.rfft2(f)
    np.fft.fft(u), np.fft.irfft(k), np.fft.rfft(b)
    np.fft.fftfreq(7), np.fft.fftfreq(4, 0.1), np.fft.rfftfreq(7, 2), np.fft.fftfreq(1)
"""
ODD = """
    np.fft.fft(v, 0)
    np.fft.fft(v[:0])
    np.fft.fft(v[:0], 3), np.fft.fft(m[:0]), np.fft.fft([1, 2, 3])
    np.fft.fft(v, norm="")
    np.fft.fft(m.T, axis=2)
    np.fft.fft(m, out=n)
    np.fft.rfft(z)
    np.fft.irfft(np.array(m, "float16"))
    np.fft.fftn(m, (2, 2))
    np.fft.fftn(m, axes=(0, 0)), np.fft.fftn(k, axes=())
    np.fft.fft2(m, (2, 4), out=z[:2])
    np.fft.fft2(m, (3, 2), out=z[:, :2]), np.fft.irfft2(z, (2, 4), out=m[:2])
    np.fft.fft2(m, np.array([2, 5]))
    np.fft.fftfreq(2.0)
    np.fft.fftfreq(4, 0)
"""


@each(SAMPLE, SMOOTH, EXACT, ODD)
def test_as_numpy(expression):
    check_plain(expression)


@each(SAMPLE, SMOOTH)
def test_tensors(expression):
    check_tensors(expression)


@each(SAMPLE, SMOOTH)
def test_gradient(expression):
    check_gradient(expression)


@each(SAMPLE, SMOOTH, EXACT)
def test_compiled(expression):
    check_compiled(expression)


@pytest.mark.cuda
@each(SAMPLE)
def test_cuda(expression):
    check_device(expression)


def test_frequencies_have_a_gradient():
    check_gradient("np.fft.fftfreq(5, w[0]), np.fft.rfftfreq(4, w[1])")


def test_the_result_has_the_order_of_the_signal():
    x = numpy.ones((2, 3, 4), complex).transpose(1, 2, 0)
    assert numpy.asarray(numpy.fft.fft(tx.asarray(x))).strides == x.strides


def test_a_float32_spectrum_is_rounded_once():
    x = numpy.random.default_rng(0).normal(size=1024).astype("float32")
    exact = numpy.fft.fft(x.astype(float))
    found = numpy.asarray(tensorx.numpy.fft.fft(x))
    numpy.testing.assert_allclose(found, exact, rtol=2.0**-24)


def test_names_are_kept():
    x = tx.ones((3, 4), names=("i", "j")).mT
    assert numpy.fft.fft(x, axis="i").names == numpy.fft.fft2(x).names == ("j", "i")
