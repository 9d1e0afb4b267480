"""Sweeps: their trials, and the workers that run them."""
