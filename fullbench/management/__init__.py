"""Django's home for this app's commands, which are in `commands/`."""
