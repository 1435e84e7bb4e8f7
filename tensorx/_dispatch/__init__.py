"""Validates, promotes, broadcasts and allocates, then calls the operands' back end."""
