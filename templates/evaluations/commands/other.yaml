commands:
  toolchains: {}  # packages of conda-forge, each with its version
  install: ./install-dependencies  # has a network, and sees only the files in `inputs`
  inputs: [install-dependencies]
  test: ./run-tests >$JUNIT_REPORT  # must write JUnit XML
  canary: {file: tests/test_NAME.txt, content: The source of a test that fails.}
