"""The public operations, a file for each family."""
