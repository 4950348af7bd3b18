commands:
  toolchains: {python: 3.12}
  install: pip install -r requirements.txt
  test: python -m pytest --junitxml=$JUNIT_REPORT "$@"
