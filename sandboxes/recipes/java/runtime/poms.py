"""Reads Maven's POM files. It runs on the host and in sandboxes."""

import re
from collections.abc import Iterable, Mapping
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

_MAX_PROPERTY_DEPTH = 5
_MAX_VALUE_LENGTH = 1000
# Maven accepts HTML's entities. With no other entity left in the text, none can be expanded to fill our memory.
_OTHER_ENTITY = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos);|#)[^\s;&<]{1,80};|<!ENTITY[^>]*>")


def parse(content: bytes) -> Element | None:
    """Returns a POM's root element with no namespaces in its tags, or None if the file is not well-formed XML."""
    try:
        root = ElementTree.fromstring(_OTHER_ENTITY.sub(b"", content).lstrip())
    except (ElementTree.ParseError, ValueError, LookupError):
        return None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def text_at(element: Element, path: str) -> str:
    """Returns the stripped text of the first element at a path, or an empty string."""
    return (element.findtext(path) or "").strip()


def read_properties(poms: Iterable[Element]) -> dict[str, str]:
    """Returns the properties that these POMs define outside their profiles. The last definition of a name wins."""
    return {child.tag: (child.text or "").strip() for pom in poms for child in pom.iterfind("properties/*")}


def expand(text: str, properties: Mapping[str, str]) -> str:
    """Returns a text with each ${name} replaced by the property's value. Unknown names stay as they are."""
    for _ in range(_MAX_PROPERTY_DEPTH):
        text = re.sub(r"\$\{([^{}]+)\}", lambda match: properties.get(match[1], match[0]), text[:_MAX_VALUE_LENGTH])
    return text


def coordinates(dependency: Element) -> tuple[str, ...]:
    """Returns what identifies a dependency, whatever its version: its group, artifact, type and classifier."""
    group, artifact, kind, classifier = (
        text_at(dependency, name) for name in ("groupId", "artifactId", "type", "classifier")
    )
    return group, artifact, kind or "jar", classifier
