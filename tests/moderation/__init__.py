"""Tests of reports, takedowns, appeals and the staff's admin."""
