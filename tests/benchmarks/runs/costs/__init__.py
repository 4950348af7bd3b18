"""Tests of credits, the quota, budgets and cost limits."""
