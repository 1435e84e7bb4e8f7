"""Named axes. A call is run without its names, and a rule for its kind names the result."""
