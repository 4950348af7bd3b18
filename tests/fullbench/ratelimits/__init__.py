"""Tests of rate limits, and of forms that are sent twice."""
