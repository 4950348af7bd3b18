"""Tests of the sandboxes app. They use real sandboxes and real clients, and only the model providers are scripted."""
