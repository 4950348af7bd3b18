"""What each release stored must open whole in this one. `record.py` makes the files that these tests read."""
