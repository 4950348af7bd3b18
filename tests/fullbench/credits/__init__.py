"""Tests of the ledger and of payments."""
