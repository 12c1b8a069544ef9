"""Text decoding, nesting limits and sclite markup, shared by the format readers."""
