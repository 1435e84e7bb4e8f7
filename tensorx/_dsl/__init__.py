"""Graphs whose shapes are inferred. `tensorx.dsl` has the public names.

The functions of `leaves`, `parameters`, `noise` and `operations` make `nodes`. To build one,
`graph` lists them, `dtypes` and `solver` decide their dtypes and shapes, and `lowering` turns
them into the steps that a `program` runs.
"""
