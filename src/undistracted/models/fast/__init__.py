"""Ways to compute the same functions faster. None changes a result, but for rounding."""
