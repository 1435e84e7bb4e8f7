"""How a call finds our implementation, or else NumPy's or CuPy's."""
