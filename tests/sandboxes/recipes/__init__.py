"""Tests of the recipes. `test_contract` has what every recipe must do."""
