"""The public functions, which compose the lower layers, and their result classes."""
