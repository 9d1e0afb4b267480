"""The base class of all plugins."""

import inspect
from typing import Any, Self


class Plugin:
    """Records its constructor arguments, so that loading a stored field can rebuild it."""

    _constructor_call: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        plugin = super().__new__(cls)
        object.__setattr__(plugin, "_constructor_call", (args, kwargs))
        return plugin

    def get_init_args(self) -> dict[str, Any]:
        """Return the constructor arguments by name, including defaults."""
        signature = inspect.signature(self.__init__)  # type: ignore[misc]
        binding = signature.bind(*self._constructor_call[0], **self._constructor_call[1])
        binding.apply_defaults()
        arguments: dict[str, Any] = {}
        for name, value in binding.arguments.items():
            kind = signature.parameters[name].kind
            if kind is inspect.Parameter.VAR_KEYWORD:
                arguments |= value
            elif kind is not inspect.Parameter.VAR_POSITIONAL:
                arguments[name] = value
        return arguments
