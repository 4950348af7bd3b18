"""Tests of background jobs: leases, lanes, clusters and the guard against restores."""
