"""Holds the `commands` package, where Django looks for this app's commands."""
