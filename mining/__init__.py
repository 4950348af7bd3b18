"""Reads a repository's history, and records which commits can become tasks."""
