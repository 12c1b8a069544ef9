"""Normalise, tokenise and align."""
