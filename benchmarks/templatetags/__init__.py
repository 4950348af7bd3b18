"""Template filters for scores, states and diffs. Load them with `{% load figures %}`."""
