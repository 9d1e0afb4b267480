"""Keeping paths literal in a config, where OmegaConf would interpolate ``${...}``."""

import re

PATH_KEYS = ("data.path", "data.mask")


def escape_interpolation(text: str) -> str:
    r"""Return the config value that resolves to ``text``.

    >>> print(escape_interpolation(r"a${b}\${c}"))
    a\${b}\\\${c}
    """
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def unescape_interpolation(text: str) -> str:
    """Return the text that ``escape_interpolation`` was given."""
    return re.sub(r"(?<!\\)(\\*)\1\\\$\{", r"\1${", text)


def has_interpolation(text: str) -> bool:
    """Whether OmegaConf would resolve a part of ``text``."""
    return re.search(r"(?<!\\)(\\\\)*\$\{", text) is not None
