"""A scored table with its factors, clusterings and weights."""
