"""False positive rates, coverage and power of pifa's tests. Run with `python -m benchmarks.calibration`."""
