"""The error of the blind SNR estimate, on real sentences."""
