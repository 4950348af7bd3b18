commands:
  toolchains: {rust: 1.90, cargo-nextest: 0.9}
  install: mkdir -p src .cargo && touch src/lib.rs && cargo vendor /opt/env/crates >.cargo/config.toml
  test: |
    printf '[profile.default.junit]\npath = "%s"\n' $JUNIT_REPORT >/tmp/nextest.toml
    cargo nextest run --offline --no-fail-fast --config-file /tmp/nextest.toml
