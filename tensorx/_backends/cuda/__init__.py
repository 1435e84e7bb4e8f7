"""The CUDA back end. Nothing here is imported before a CUDA device is first named."""
