commands:
  toolchains: {nodejs: 22}
  install: npm ci
  test: node --test --test-reporter=junit --test-reporter-destination=$JUNIT_REPORT "$@"
