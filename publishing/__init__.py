"""Publishing: signs a version's results, serves them as a public page, and lets anyone verify them.

Start with `actions.publications.publish`. From the top down, each part imports only from those below it:

- `pages/`, `tools.py`, `cli.py`, `management/`: the ways in (browser, agent and command line).
- `quickstart/`: one command that goes from a repository to a signed page.
- `public/`: what visitors see, on this site or exported as static files.
- `community/`: forks, contributions and followers.
- `actions/`: publishing, withdrawing and creator profiles.
- `verify/`: the checks of `fullbench verify`, which need no database.
- `signing/`: the signing key, stored documents and the publication log.
- `models/`: pages, publications, creators and contributions.
- `snapshot/`: the formats of the signed documents.

This app may import `benchmarks` and the apps below it.
"""
