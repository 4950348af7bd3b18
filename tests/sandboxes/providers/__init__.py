"""Tests of how the providers' requests are filtered, and their replies, errors and prices read."""
