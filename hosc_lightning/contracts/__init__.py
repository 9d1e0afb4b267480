"""The base classes that plugins implement, and the data types shared by plugins and tasks."""
