"""Errors that tell a habit from PyTorch or NumPy what to type instead."""
