"""The table of the servers that a project's tests can ask for."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Server:
    """A kind of service: where its programs come from, and the defaults for its settings."""

    title: str
    # Packages of conda-forge, which share their version numbers.
    packages: tuple[str, ...]
    # One release of each series. The first is the default, and the first that fits a short version is taken.
    releases: tuple[str, ...]
    port: int
    # These are empty for a server that has no users, and no named databases.
    user: str = ""
    database: str = ""

    def find_release(self, version: str) -> str | None:
        """Returns the release that a version stands for, or None if it names a series that is not on offer.

        An empty version gives the default, and a whole version, such as 16.4 for PostgreSQL, stands for itself.
        """
        if version.count(".") == self.releases[0].count("."):
            return version
        return next((release for release in self.releases if not version or release.startswith(f"{version}.")), None)


SERVERS = {
    "postgresql": Server(
        "PostgreSQL", ("postgresql",), ("17.10", "18.6", "16.14", "15.18", "14.23", "13.23"), 5432, "postgres", "test"
    ),
    "mysql": Server("MySQL", ("mysql-server", "mysql-client"), ("8.4.2", "8.0.33", "9.6.0"), 3306, "root", "test"),
    "redis": Server("Redis", ("redis-server",), ("7.4.7", "7.2.11", "7.0.12", "8.8.0", "6.2.6"), 6379),
}
OTHER_NAMES = {"postgres": "postgresql", "mysql-server": "mysql", "redis-server": "redis"}
