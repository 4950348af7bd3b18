"""Takes a tree, a harness and a command, and returns results. Knows nothing of benchmarks."""
