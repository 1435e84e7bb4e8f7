"""Quantiles, histograms, interpolation, convolution and covariance. They load on first use."""
