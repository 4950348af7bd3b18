"""The `fullbench` commands of publishing. Each parses its options and calls one action."""
