"""Dask arrays whose chunks are tensors."""
