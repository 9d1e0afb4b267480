"""The operations that the CLI, Python and sweeps share."""
