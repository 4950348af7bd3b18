"""Tests of signing up and in, a workspace's settings pages, data export and deletion."""
