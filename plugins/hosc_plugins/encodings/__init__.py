"""The built-in encodings."""
