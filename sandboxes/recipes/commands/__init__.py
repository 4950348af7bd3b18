"""The recipe of a private benchmark that brings its own commands, or its own Dockerfile. Start at `recipe`."""

RECIPE_NAME = "commands"
