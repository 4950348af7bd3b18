{% autoescape off %}# Checks that a pull request's agent files do not make the agent worse.
name: Fullbench
on:
  pull_request:
    paths:{% for path in paths %}
      - {{ path }}{% endfor %}
permissions:
  contents: read
env:
  EVALUATION: {{ evaluation }}{% verbatim %}
concurrency:
  group: fullbench-${{ github.ref }}
jobs:
  compare:
    # A pull request from a fork gets no key, and does not run.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 350
    env:
      FULLBENCH_SANDBOX: docker
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      # The data folder holds every verdict, so no cell is paid for twice. It holds no provider key.
      - uses: actions/cache/restore@v4
        with:
          path: ~/.local/share/fullbench
          key: fullbench-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: fullbench-
      - name: Install Fullbench
        env:
          PACKAGE: ${{ vars.FULLBENCH_PACKAGE }}
        run: pipx install "${PACKAGE:?Set the variable FULLBENCH_PACKAGE in the repository settings.}"
      - name: Make the tasks
        run: |
          fullbench mine
          fullbench validate
          fullbench approve --all
      - name: Compare
        env:
          BASE: ${{ github.event.pull_request.base.sha }}{% endverbatim %}{% for variable in key_variables %}
          {{ variable }}: ${% templatetag openvariable %} secrets.{{ variable }} {% templatetag closevariable %}{% endfor %}{% verbatim %}
        run: fullbench compare "$EVALUATION" --base "$BASE" --yes --markdown "$GITHUB_STEP_SUMMARY" --html "$RUNNER_TEMP/fullbench.html"
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: ~/.local/share/fullbench
          key: fullbench-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: fullbench
          path: ${{ runner.temp }}/fullbench.html
          if-no-files-found: ignore{% endverbatim %}{% endautoescape %}
