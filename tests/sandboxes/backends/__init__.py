"""Tests of the backends. test_contract.py holds what every backend must do."""
