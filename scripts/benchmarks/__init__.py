"""The parts of benchmark.py. Each takes a temporary directory and the arguments, and prints."""
