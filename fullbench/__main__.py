"""Makes `python -m fullbench` the same as the `fullbench` command."""

from fullbench.cli.main import main

main()
