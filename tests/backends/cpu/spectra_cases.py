"""Matrices that are hard for eigenvalue and singular value solvers, after LAPACK's own tests."""

import numpy as np


def normal(rng, shape, dtype):
    x = rng.standard_normal(shape)
    return x + 1j * rng.standard_normal(shape) if np.dtype(dtype).kind == "c" else x


def unitary(rng, rows, columns, dtype):
    return np.linalg.qr(normal(rng, (rows, columns), dtype))[0]


def spectra(rng, n, eps):
    yield "even", np.linspace(1, eps, n)
    yield "geometric", np.geomspace(1, eps, n)
    yield "one large", np.r_[1, np.full(n - 1, eps)]
    yield "one small", np.r_[np.ones(n - 1), eps]
    yield "repeated", rng.integers(0, 3, n) + 0.0
    yield "cluster", 1 + eps * np.arange(n)
    yield "clusters", rng.integers(1, 4, n) + eps ** rng.uniform(0.3, 1.1, n)


def bands(rng, n, eps):
    """A diagonal and the next one."""
    i, ones = np.arange(n), np.ones(n - 1)
    yield "Wilkinson", abs(i - (n - 1) / 2), ones
    for glue in (eps**0.5, 10 * eps):
        yield "glued", abs(i % 21 - 10.0), np.where(i[:-1] % 21 == 20, glue, 1)
    yield "Toeplitz", np.full(n, 2.0), -ones
    yield "Clement", np.zeros(n), np.sqrt(i[1:] * (n - i[1:]))
    yield "nearly the identity", np.ones(n), eps * rng.uniform(0, 30, n - 1)
    yield "gaps", rng.integers(-1, 2, n) + 0.0, rng.integers(0, 4, n - 1) + 0.0
    yield "wild", eps ** rng.uniform(0, 4, n), eps ** rng.uniform(0, 4, n - 1)
    graded = np.geomspace(1, eps**4, n)
    yield "graded down", graded, graded[1:]
    yield "graded up", graded[::-1], graded[:0:-1]


def plain(rng, m, n, dtype):
    info = np.finfo(dtype)
    a = normal(rng, (m, n), dtype)
    yield "random", a
    yield "zeros", np.zeros((m, n))
    yield "identity", np.eye(m, n)
    yield "ones", np.ones((m, n))
    yield "rank 2", normal(rng, (m, 2), dtype) @ normal(rng, (2, n), dtype)
    yield "zero lines", a * rng.integers(0, 2, (m, 1)) * rng.integers(0, 2, n)
    yield "sparse", a * (rng.random((m, n)) < 2 / max(m, n))
    yield "Hilbert", 1 / (np.arange(m)[:, None] + np.arange(n) + 1)
    down, across = (np.geomspace(1, float(info.tiny) ** 0.5, size) for size in (m, n))
    yield "graded down", a * down[:, None] * across
    yield "graded up", a * down[::-1, None] * across[::-1]
    yield "huge", a * (float(info.max) / 16 / max(m, n))
    yield "tiny", a * float(info.tiny)
    yield "subnormal", a * (float(info.tiny) / 1024)


def hermitian(rng, n, dtype):
    eps, q = float(np.finfo(dtype).eps), unitary(rng, n, n, dtype)
    for name, a in plain(rng, n, n, dtype):
        yield name, a / 2 + a.conj().T / 2
    for name, values in spectra(rng, n, eps):
        a = q * values @ q.conj().T
        yield name, (a + a.conj().T) / 2
    for name, d, e in bands(rng, n, eps):
        yield name, np.diag(d) + np.diag(e, 1) + np.diag(e, -1)


def rectangular(rng, m, n, dtype):
    eps, k = float(np.finfo(dtype).eps), min(m, n)
    u, v = unitary(rng, m, k, dtype), unitary(rng, n, k, dtype)
    yield from plain(rng, m, n, dtype)
    for name, values in spectra(rng, k, eps):
        yield name, u * values @ v.conj().T
    for name, d, e in bands(rng, k, eps):
        yield name, np.pad(np.diag(d) + np.diag(e, 1), ((0, m - k), (0, n - k)))


def square(rng, n, dtype):
    yield from rectangular(rng, n, n, dtype)
    yield from hermitian(rng, n, dtype)
    a, q, shift = normal(rng, (n, n), dtype), unitary(rng, n, n, dtype), np.eye(n, k=-1)
    yield "unitary", q
    yield "skew", a - a.conj().T
    yield "cycle", np.roll(np.eye(n), 1, 0)
    yield "permutation", rng.permutation(np.eye(n))
    yield "Jordan", shift + np.eye(n)
    yield "hidden Jordan", q @ shift @ q.conj().T
    yield "companion", np.r_[a[:1], shift[1:]]
    yield "Grcar", sum(np.eye(n, k=k) for k in range(4)) - shift
    yield "lower", np.tril(a)
    swaps = np.kron(np.eye(n), [[0, 1], [1, 0]])[:n, :n]
    yield "coupled swaps", swaps + 1e-4 * np.roll(np.diag(np.arange(n) % 2), 1, 0)
    yield "repeated pairs", q @ np.kron(np.eye(n), [[1, 2], [-2, 1]])[:n, :n] @ q.conj().T
