"""Tests of builds: package indexes, their logins, and whose fault a failure is."""
