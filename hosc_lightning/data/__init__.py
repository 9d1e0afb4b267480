"""Batch samplers, sample splits, interpolation and calibration."""
