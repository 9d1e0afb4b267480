"""Evaluators: a field's metrics and reconstruction on a signal."""
