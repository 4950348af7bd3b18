"""Tests of runs. The files at this level drive whole runs from the command line."""
