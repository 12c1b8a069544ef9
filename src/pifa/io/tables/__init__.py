"""Column roles, and operations on the ids, values and segments of in-memory tables."""
