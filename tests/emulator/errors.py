class Violation(AssertionError):
    """Something that a GPU would refuse, or would answer with garbage."""


class CompileError(AssertionError):
    """g++ refused a kernel."""
