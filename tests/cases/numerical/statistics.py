from ..gradients import both, real

CASES = real(
    [(3, 4), (2,)],
    "tx.median(a), tx.median(a, 0), tx.median(a, 1, keepdims=True), tx.quantile(a, 0.3, (0, 1))",
    "tx.quantile(a, b.sigmoid(), 1), tx.quantile(a, b[0].sigmoid(), method='hazen')",
    "tx.quantile(a, [0, 0.1, 0.4, 0.7, 1], 1), tx.quantile(a, b.sigmoid(), 0, method='nearest')",
    "tx.histogram(a, 3, (-1, 2), weights=a * b[0])[0], *tx.histogram(a, 3, density=True)",
    "tx.histogram(a, (b.abs() + [0, 3]).cumsum() - 3, weights=a.exp(), density=True)[0]",
    "tx.interp(a, [-1, 0, 1.5], a[0, :3]), tx.interp(a[0], a[1].sort(), a[2], b[0], b[1])",
    "tx.interp(a[0], b.sort(), b * b, -1.0, 2.0), tx.interp(a[0], a[1], a[2], period=b[0] + 5)",
    "tx.cov(a, aweights=a[0].exp()), tx.cov(a, fweights=[1, 2, 0, 3], aweights=a[1].exp())",
)
CASES += both(
    [(2, 5), (3,)],
    "[tx.convolve(a[0], b, mode) for mode in ('full', 'same', 'valid')], tx.convolve(b[:2], a[1])",
    "tx.bincount(a.real.argmax(1), b[:2], 5), tx.bincount([2, 0, 2], b)",
    "tx.interp(a[0].real, b.real.sort(), a[1, :3], right=b[0])",
    "tx.cov(a), tx.cov(b, a[0, :3], bias=True), tx.corrcoef(a), tx.corrcoef(a.T, rowvar=False)",
)
