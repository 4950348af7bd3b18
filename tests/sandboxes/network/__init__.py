"""Tests of the sandboxes' proxy, against servers that the tests start on loopback."""
