"""Tests of exporting tasks to other runners, and importing theirs."""
