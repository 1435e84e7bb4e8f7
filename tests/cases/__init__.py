"""One record for each public operation, which the generic tests expand."""
