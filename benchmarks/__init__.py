"""From mined commits to scored results."""
