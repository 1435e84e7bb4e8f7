"""Linear algebra on stacks of matrices: factorisations, solvers, and what is built on them."""
