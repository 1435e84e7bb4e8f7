"""The operators and the indexing of an ndarray."""

import pytest
from numpy_oracle import check_compiled, check_device, check_gradient, check_plain, each

SMOOTH = """
    m + n * 2 - 1 / n
    k * m / u, f * n
    -m ** 2 + n ** 0.5 + abs(m) ** n + 2 ** m
    m @ s, m.T @ n, v @ w
    z * m / (z + 3)
    v[1:-1] += 0.25 * (v[2:] - v[:-2]); v
    m[1, 2] = v[0] * v[1]; m[0] *= m[2]; m
    m[b] = 0; m
    v[i] * w[2]
"""
EXACT = """
    k / 2, k * f, u + 100, u * k, k // 2, k % 5, b + b, b * 1.5
    k << 2, u >> 1, u & 7, k | u, ~b, b ^ b
    f > 0.1, k == 2.0, u < 300, u != -1, k <= m
"""
ODD = """
    k // 0
    m / 0
    u + 300
    k += 0.5; k
    u += k; u
    k ** -1
    m + v
    m[5]
    m[1.5]
    m == None
    -b
    k[0, 0] = float("nan"); k
    k[...] = m * 10; k
    m[0] = z[0]; m
    m[0, 0] = "1.5"; m
    v[1:].base is v, v.base, m.T[0].base is m
    list(v), list(m)
    divmod(k, 4)
"""


@each(SMOOTH, EXACT, ODD)
def test_as_numpy(expression):
    check_plain(expression)


@each(SMOOTH)
def test_gradient(expression):
    check_gradient(expression)


@each(SMOOTH, EXACT)
def test_compiled(expression):
    check_compiled(expression)


@pytest.mark.cuda
@each(SMOOTH, EXACT)
def test_cuda(expression):
    check_device(expression)
