"""Writes the scripts, the variables and the advice for the services that a project's settings ask for."""

import shlex
from collections.abc import Mapping
from urllib.parse import quote

from sandboxes.harness import Services
from sandboxes.recipes.prerequisites import runtime
from sandboxes.recipes.prerequisites.servers import SERVERS
from sandboxes.recipes.prerequisites.settings import Service
from sandboxes.recipes.project_files import read_resource

# The running services' data and logs, and the data as the project's set-up left it.
_FOLDERS = "RUN_DIR=/tmp/fullbench-services SAVED_DIR=/opt/project/services\n"


def fill_defaults(services: Mapping[str, Service]) -> dict[str, Service]:
    """Returns the services in the order of their table, each with a whole version and with no setting left out."""
    return {
        name: Service(
            version=server.find_release(service.version) or "",
            port=service.port or server.port,
            user=service.user or server.user,
            password=service.password,
            database=service.database or server.database,
        )
        for name, server in SERVERS.items()
        if (service := services.get(name)) is not None
    }


# Each of the following takes services whose defaults are filled in.


def define(services: Mapping[str, Service]) -> Services:
    """Returns the part of a harness that starts these services, all at once."""
    lines = [_FOLDERS, read_resource(runtime.__name__, "services.sh")]
    for name, service in services.items():
        values = " ".join(f"{key}={shlex.quote(str(value))}" for key, value in service)
        lines.append(f"(\nname={name} {values}\n{read_resource(runtime.__name__, f'{name}.sh')}launch\n) &\n{name}=$!")
    lines += [f"wait ${name}" for name in services]
    toolchains = [f"{package}={item.version}" for name, item in services.items() for package in SERVERS[name].packages]
    return Services(toolchains=tuple(toolchains), start="\n".join(lines))


def save_script() -> str:
    """Returns the script that ends a set-up by stopping the services and keeping their data."""
    return _FOLDERS + read_resource(runtime.__name__, "save.sh")


def variables(services: Mapping[str, Service]) -> dict[str, str]:
    """Returns the variables that point the usual clients at the services. DATABASE_URL prefers PostgreSQL."""
    values = {}
    if redis := services.get("redis"):
        values["REDIS_URL"] = _url("redis", redis)
    if mysql := services.get("mysql"):
        values |= {
            "DATABASE_URL": _url("mysql", mysql),
            "MYSQL_HOST": "127.0.0.1",
            "MYSQL_TCP_PORT": str(mysql.port),
            # A client that is told to use `localhost` takes this socket.
            "MYSQL_UNIX_PORT": "/dev/shm/mysql.sock",
            "MYSQL_PWD": mysql.password,
        }
    if postgresql := services.get("postgresql"):
        values |= {
            "DATABASE_URL": _url("postgresql", postgresql),
            "PGHOST": "127.0.0.1",
            "PGPORT": str(postgresql.port),
            "PGUSER": postgresql.user,
            "PGPASSWORD": postgresql.password,
            "PGDATABASE": postgresql.database,
        }
    return {name: value for name, value in values.items() if value}


def advice(services: Mapping[str, Service]) -> str:
    """Returns the sentences that tell an agent where the services are."""
    return " ".join(f"{SERVERS[name].title} is running at {_url(name, item)}." for name, item in services.items())


def _url(scheme: str, service: Service) -> str:
    login = service.user + (f":{quote(service.password, safe='')}" if service.password else "")
    return f"{scheme}://{login}{'@' if login else ''}127.0.0.1:{service.port}/{service.database or 0}"
