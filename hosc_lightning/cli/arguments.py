"""Parsing arguments that LightningCLI does not."""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from hosc_lightning.contracts.errors import UserError

_SHORT_FLAGS = {"-c": "--config", "-h": "--help"}
_SWITCHES = ("help", "print_config")


class Parser(argparse.ArgumentParser):
    """Reports an invalid argument in one line, and accepts no abbreviations."""

    def __init__(self, command: str, **kwargs: Any) -> None:
        super().__init__(f"hosc-train {command}", allow_abbrev=False, **kwargs)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see {self.prog} --help)")

    def add_overwrite_argument(self) -> None:
        help_text = "replace an existing file outside the run directory"
        self.add_argument("--overwrite", action="store_true", default=False, help=help_text)


def split_flags(argv: Sequence[str]) -> list[tuple[str, str | None]]:
    """Return each flag of ``fit`` with its text. A positional argument is ``data.path``.

    >>> split_flags(["cat.png", "--model.width", "8", "--out=a", "--help"])
    [('data.path', 'cat.png'), ('model.width', '8'), ('out', 'a'), ('help', None)]
    """
    flags: list[tuple[str, str | None]] = []
    tokens = [_SHORT_FLAGS.get(token, token) for token in reversed(argv)]
    while tokens:
        token = tokens.pop()
        key, equals, text = token.removeprefix("--").partition("=")
        if not token.startswith("--"):
            flags.append(("data.path", token))
        elif equals:
            flags.append((key, text))
        elif key not in _SWITCHES and tokens and not tokens[-1].startswith("--"):
            flags.append((key, tokens.pop()))
        elif key in _SWITCHES or key.endswith(".help"):
            flags.append((key, None))
        else:
            raise UserError(f"{token} needs a value (see hosc-train fit --help)")
    if len(paths := list(dict.fromkeys(text for key, text in flags if key == "data.path"))) > 1:
        raise UserError(f"give one file, not both {paths[0]} and {paths[1]}")
    return flags
