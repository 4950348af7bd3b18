"""Tests of the services, packages and set-up steps that settings add to a recipe."""
