"""Comparisons of a reconstruction with its signal, at a size that is bounded for any signal."""
