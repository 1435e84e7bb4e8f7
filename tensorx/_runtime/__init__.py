"""Dtypes, layouts, storage and conversion: what every back end stands on."""
