"""Joining references, hypotheses and metadata."""
