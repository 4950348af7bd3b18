commands:
  toolchains: {cmake: 3.31}
  # CMakeLists.txt must make a test of every file in tests/, or the canary does not run.
  test: cmake -B /tmp/build && cmake --build /tmp/build && ctest --test-dir /tmp/build --output-junit $JUNIT_REPORT
  canary: {file: tests/test_NAME.c, content: "int main(void) { return 1; }"}
