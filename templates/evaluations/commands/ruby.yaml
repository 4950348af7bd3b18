commands:
  toolchains: {ruby: 3.3}
  inputs: [Gemfile, Gemfile.lock, "*.gemspec", version.rb]
  install: BUNDLE_PATH=/opt/env/gems bundle install
  variables: {BUNDLE_PATH: /opt/env/gems}
  # The Gemfile needs rspec_junit_formatter.
  test: bundle exec rspec --format RspecJunitFormatter --out $JUNIT_REPORT
