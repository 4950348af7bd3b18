commands:
  toolchains: {go-nocgo: 1.25}
  install: |
    export GOMODCACHE=/opt/env/modules
    go mod download
    GOBIN=/opt/env/bin go install gotest.tools/gotestsum@v1.13.0
  variables: {GOMODCACHE: /opt/env/modules, GOPROXY: "off"}
  test: gotestsum --junitfile $JUNIT_REPORT ./...
