"""For how many of Linux 6.12's KUnit test files a configuration is found, and why not for the others.

.venv/bin/python -m tests.perf.kernel_configs
"""

from tests.perf import with_django


def measure(folder):
    from sandboxes.recipes.kernel import configuration, layout
    from tests.support import linux

    tree = layout.Tree(linux.Files(linux.source()))
    paths = [
        path
        for path in tree.files
        if not path.startswith(("tools/", "include/", "rust/", "scripts/")) and tree.has_suites(path)
    ]
    resolved = 0
    with configuration.open_configurer(tree) as configurer:
        for path in paths:
            found = configurer.configure([path])
            is_resolved = bool(found.built and configurer.is_built(path, found))
            resolved += is_resolved
            outcome = (
                " ".join(f"{name}={to}" for name, to in found.settings.items())
                if is_resolved
                else found.unbuilt.get(path)
            )
            print("ok  " if is_resolved else "LOST", layout.classify(path), path, outcome, flush=True)
    print(f"{resolved} of {len(paths)} files that register suites are resolved")


if __name__ == "__main__":
    with_django(measure)
