"""Tests of publishing, withdrawing and reviewing a page, and of creator profiles."""
