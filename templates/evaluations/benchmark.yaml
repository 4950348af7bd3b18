{% autoescape off %}# yaml-language-server: $schema=schemas/benchmark.json
# How this repository becomes tasks. Run `fullbench mine` after each change here.
name: {{ name }}
since: {{ since }}
unit: pull_requests  # or commits
{% if remote %}forge:
  # With a token for this host, pull requests and their issues are read from it. Without one, git is enough.
  url: {{ remote }}
{% endif %}{% if recipe %}recipe: {{ recipe }}
{% endif %}
# In a monorepo:
# folder: services/api
# paths: [billing/, "!billing/legacy/"]

# {% if proposal %}Its CI files suggest these. Check them, and uncomment those that the tests need:
{{ proposal }}{% else %}If the tests need a database, a Debian package or a step before them:
# services: [postgresql, redis]
# packages: [gettext]
# setup: scripts/prepare.sh
{% endif %}{% if registry %}
# With a private package index:
# index:
#   {{ registry }}: https://packages.example.org/{{ registry }}
{% endif %}
# {% if recipe %}In the place of the recipe{% else %}No recipe suits these files, so adapt these to how they are built and tested{% endif %}:
{{ commands }}{% endautoescape %}