"""The built-in plugins. Like third-party plugins, they are discovered through entry points."""
