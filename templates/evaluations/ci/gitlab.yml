{% autoescape off %}# Checks that a merge request's agent files do not make the agent worse. To use it, add this to .gitlab-ci.yml:
#   include: [local: .gitlab/fullbench.yml]
fullbench:
  image: python:3.12
  services: ["docker:dind"]
  rules:
    # A merge request from a fork gets no key, and does not run.
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
      changes:{% for path in paths %}
        - {{ path }}{% endfor %}
  resource_group: fullbench
  variables:
    EVALUATION: {{ evaluation }}
    GIT_DEPTH: "0"
    DOCKER_HOST: tcp://docker:2375
    DOCKER_TLS_CERTDIR: ""
    FULLBENCH_SANDBOX: docker
    FULLBENCH_DATA_DIR: $CI_PROJECT_DIR/.fullbench-data
  # The data folder holds every verdict, so no cell is paid for twice. It holds no provider key.
  cache:
    key: fullbench
    paths: [.fullbench-data]
    when: always
  script:
    - pip install "${FULLBENCH_PACKAGE:?Set the variable FULLBENCH_PACKAGE in the project settings.}"
    - echo /.fullbench-data >>.git/info/exclude
    - fullbench mine
    - fullbench validate
    - fullbench approve --all
    - fullbench compare "$EVALUATION" --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --yes --markdown fullbench.md --html fullbench.html
  artifacts:
    when: always
    expose_as: Fullbench report
    paths: [fullbench.html, fullbench.md]{% endautoescape %}
