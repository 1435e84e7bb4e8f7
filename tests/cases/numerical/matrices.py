from ..gradients import both

NEAR_ONE = "a + 4 * tx.eye(3)"

CASES = both(
    [(2, 3, 3), (3, 2)],
    f"la.solve_triangular({NEAR_ONE}, b, upper=False), la.solve_triangular(a, b[:, 0], upper=True,"
    " unitriangular=True)",
    f"la.solve_triangular({NEAR_ONE}, b.T, upper=True, left=False)",
    f"la.cholesky_solve(b, {NEAR_ONE}), la.cholesky_solve(a, ({NEAR_ONE})[0], upper=True)",
    "lu, p = la.lu_factor(a); la.lu_solve(lu, p, b), la.lu_solve(lu[0], p[0], a, adjoint=True)",
    "la.lu_solve(*la.lu_factor(a), b.T, left=False)",
    "la.solve(a[0].broadcast_to((2, 3, 3)), b), la.solve(a[:, None], tx.stack([b, b * b]))",
    "la.matrix_exp(a), la.matrix_exp(a[0] / 64)",
    "la.norm(a), la.norm(b, 'nuc'), la.norm(a, 1, (2, 0), True), la.norm(b, 3, 0)",
)
for shape in [(3, 3), (4, 2), (2, 4)]:
    CASES += both(
        [shape, (2, shape[0], 1)],
        "la.lu_factor(a).LU",
        "x, errors, _, values = la.lstsq(a, b); x, errors, values",
        "la.lstsq(a, b[0, :, 0], 0.6).solution",
    )
