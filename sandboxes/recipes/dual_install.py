"""Builds one environment for the trees before and after a commit, where a package manager installs one at a time.

The second tree's dependencies are installed first and set aside. Then the main tree's are installed as usual, and each
package that they lack is linked in from the second install.
"""

_TEMPORARY_DIR = "/opt/builder/second-install"
_FINAL_DIR = "/opt/env/.second-install"
# A package is linked whole or not at all, since files of two versions would not work together.
_LINK_MISSING = """
link_missing() (
    for from in "$1"/* "$1"/.[!.]*; do
        name=${from##*/}; to=$2/$name
        [ -e "$from" ] || [ -L "$from" ] || continue
        case $name in *.dist-info) if ls -d "$2/${name%%-*}"-*.dist-info >/dev/null 2>&1; then continue; fi ;; esac
        if [ "$name" = node_modules ] && [ ! -e "$to" ]; then mkdir "$to"; fi
        if [ ! -e "$to" ] && [ ! -L "$to" ] && { [ ! -d "$from" ] || [ -L "$from" ] || is_package "$from"; }; then
            ln -s "$from" "$to"
        elif [ -d "$from" ] && [ ! -L "$from" ] && [ ! -L "$to" ] && [ ! -f "$to" ] && ! is_package "$from"; then
            mkdir -p "$to"; link_missing "$from" "$to"
        fi
    done
)
is_package() {
    case $1 in *.dist-info | */__pycache__ | */.pnpm | */.yarn | */.git | *@v[0-9]*) return 0 ;; esac
    [ -e "$1/__init__.py" ] || [ -e "$1/package.json" ] || [ -e "$1/Cargo.toml" ]
}
"""


def combine_scripts(main: str, second: str) -> str:
    """Returns a shell script that runs two install scripts and merges what they install into /opt/env.

    Each script gets an empty /opt/env. The result has all the packages of `main`, and links to the packages that
    only `second` installs.
    """
    return f"""
(
{second}
)
mkdir {_TEMPORARY_DIR}
chmod -R u+w /opt/env
find /opt/env -mindepth 1 -maxdepth 1 -exec mv -t {_TEMPORARY_DIR} {{}} +
(
{main}
)
mv {_TEMPORARY_DIR} {_FINAL_DIR}
chmod -R u+w /opt/env
{_LINK_MISSING}
link_missing {_FINAL_DIR} /opt/env
"""
