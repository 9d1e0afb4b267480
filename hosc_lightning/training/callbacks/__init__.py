"""Lightning callbacks, each with one responsibility."""
