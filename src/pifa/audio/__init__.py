"""Audio decoding, measurement, impairment and noise mixing."""
