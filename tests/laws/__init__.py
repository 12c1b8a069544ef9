"""Property tests of ten laws that hold for every format, metric, cause and table. Each module tests one law."""
