"""Tests of the probes, the metrics and the admin's page of workers."""
