"""Construction of orthogonal plans, and selection of test sets for them."""
