"""Tests of the workbenches, of capturing patches, and of the parsers of test reports."""
