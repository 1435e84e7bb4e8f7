"""`tensorx bench`: tensorx against its peers (NumPy, PyTorch and JAX; on a GPU, CuPy and PyTorch).

`command` is the entry point. `selection` turns the table in `catalog` into cases, `runner` measures
them with one `worker` process per library, and `storage`, `report` and `chart` give the `results`.

Keep this file free of imports, for the same reason as `tensorx._cli`.
"""
