"""The settings `services`, `packages`, `setup` and `variables`, which apply under any recipe."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from fullbench.util.yaml_files import OneOrMany, Scalar, Section, did_you_mean, invalid_value, optional_field
from sandboxes.gateway import server as gateway
from sandboxes.images import PACKAGE_PATTERN
from sandboxes.network import proxy
from sandboxes.recipes.prerequisites.servers import OTHER_NAMES, SERVERS

MAX_PACKAGES = 100
# A recipe finds its tools through these, so a value from the settings would hide them.
_RESERVED_VARIABLES = ("PATH", "HOME")


class Service(Section):
    """The settings of one server. Whatever is left out has that server's default."""

    version: Scalar = optional_field("", "A series such as 16, or a whole version on conda-forge.")
    port: int | None = optional_field(None, "Default: its usual one.", ge=1024, le=65535)
    user: str = optional_field("", "A user with every privilege. Default: postgres, or root.")
    password: Scalar = optional_field("", "Default: none. Agents can read it.")
    database: str = optional_field("", "An empty database to create. Default: test.")

    @model_validator(mode="after")
    def _validate(self) -> Self:
        if not re.fullmatch(r"(\d{1,3}(\.\d{1,3}){0,2})?", self.version, re.ASCII):
            raise invalid_value("Give a number, such as 16 or 8.4.", "version")
        for key, name in (("user", self.user), ("database", self.database)):
            if not re.fullmatch(r"(\w[\w.-]{0,31})?" if key == "user" else r"(\w[\w-]{0,62})?", name, re.ASCII):
                raise invalid_value("Use a short name of letters, digits, dashes and underscores.", key)
        if not re.fullmatch(r"(?!--)[ -~]{0,100}", self.password):
            raise invalid_value("Use up to 100 ASCII characters on one line, not starting with --.", "password")
        return self


def _split_words(value: Any) -> Any:
    """Splits a text, or each text in a list, at commas and white space. Any other value is left for pydantic."""
    items = [value] if isinstance(value, str) else value
    if isinstance(items, list | tuple) and all(isinstance(item, str) for item in items):
        return [word for item in items for word in item.replace(",", " ").split()]
    return value


def _read_services(value: Any) -> Any:
    """Returns each service's settings by its usual name, from a list of names or a mapping.

    In a mapping, a service's value may be just its version.
    """
    value = _split_words(value)
    if isinstance(value, list) and all(isinstance(item, str | dict) for item in value):
        pairs = [pair for item in value for pair in (item.items() if isinstance(item, dict) else [(item, "")])]
    elif isinstance(value, dict):
        pairs = list(value.items())
    else:
        return value
    services = {}
    for typed, settings in pairs:
        name = OTHER_NAMES.get(typed.lower(), typed.lower())
        if name not in SERVERS:
            raise invalid_value(f"There is no such service. {did_you_mean(name, SERVERS)}", typed)
        if name in services:
            raise invalid_value("Give each service once.", typed)
        services[name] = {"version": settings} if isinstance(settings, str) else settings
    return services


def _check_services(services: dict[str, Service]) -> dict[str, Service]:
    used_ports = {gateway.PORT, proxy.PORT}
    for name, service in services.items():
        server = SERVERS[name]
        if not server.find_release(service.version):
            raise invalid_value(f"Choose from: {', '.join(server.releases)}.", name, "version")
        if not server.user and (service.user or service.database):
            key = "user" if service.user else "database"
            raise invalid_value(f"{server.title} takes only a version, a port and a password.", name, key)
        port = service.port or server.port
        if port in used_ports:
            raise invalid_value(f"The sandbox already uses port {port}. Choose another.", name, "port")
        used_ports.add(port)
    return services


def _check_packages(packages: tuple[str, ...]) -> tuple[str, ...]:
    for package in packages:
        if not re.fullmatch(PACKAGE_PATTERN, package):
            raise invalid_value(f"{package[:60]!r} is not the name of a Debian package. Give no version or option.")
    if len(packages) > MAX_PACKAGES:
        raise invalid_value(f"Give at most {MAX_PACKAGES} packages.")
    return packages


def _check_variables(variables: dict[str, str]) -> dict[str, str]:
    for name in variables:
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise invalid_value("That is not the name of a variable.", name)
        if name in _RESERVED_VARIABLES:
            raise invalid_value("Fullbench sets this variable itself.", name)
    return variables


_SERVICE_NAME_SCHEMA = {"enum": [*SERVERS, *OTHER_NAMES]}


def _allow_service_names(schema: dict[str, Any]) -> None:
    """Widens the JSON Schema of `services` to the short forms, so that an editor does not mark them as wrong."""
    settings = {"anyOf": [schema.pop("additionalProperties"), {"type": ["string", "number", "null"]}]}
    mapping = {"type": schema.pop("type"), "propertyNames": _SERVICE_NAME_SCHEMA, "additionalProperties": settings}
    schema["anyOf"] = [mapping, {"type": "array", "items": _SERVICE_NAME_SCHEMA}, _SERVICE_NAME_SCHEMA]


ServiceSettings = Annotated[
    dict[str, Service],
    BeforeValidator(_read_services),
    AfterValidator(_check_services),
    Field(json_schema_extra=_allow_service_names),
]


class Prerequisites(Section):
    """The things that a project's tests need, and that no recipe can tell from the project's manifests."""

    services: ServiceSettings = optional_field({}, "The servers to start on 127.0.0.1: postgresql, mysql and redis.")
    packages: Annotated[OneOrMany[str], BeforeValidator(_split_words), AfterValidator(_check_packages)] = (
        optional_field((), "Debian packages to add to the sandbox.")
    )
    setup: OneOrMany[str] = optional_field((), "Commands to run before the tests, with the services and no network.")
    variables: Annotated[dict[str, Scalar], AfterValidator(_check_variables)] = optional_field(
        {}, "Environment variables for the set-up, the tests and the agent."
    )

    @property
    def prerequisite_keys(self) -> list[str]:
        """The names of those of these four settings that have a value."""
        return [key for key in Prerequisites.model_fields if getattr(self, key)]
