"""Tests of the clients for GitHub and GitLab."""
