"""Reading arguments as NumPy reads them."""
