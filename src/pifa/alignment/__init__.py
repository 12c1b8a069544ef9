"""Alignment of token sequences: pairs, lattices and concurrent streams."""
