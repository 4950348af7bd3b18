from fullbench.cli.main import main

main()
