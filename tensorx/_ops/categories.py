"""Groups of dtype categories that operations are defined for."""

INTEGRAL = ("bool", "integer")
ORDERED = ("bool", "integer", "real")
REAL_NUMBERS = ("integer", "real")
NUMBERS = ("integer", "real", "complex")

# For operations that leave these categories as they are.
INTEGRAL_UNCHANGED = dict.fromkeys(INTEGRAL, "copy")
