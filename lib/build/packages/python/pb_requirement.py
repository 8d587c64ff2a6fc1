"""One line that asks for a package, in the forms that pip takes."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qs, urlsplit

from pb_common import Json, Refusal, file_name, normal_name, without_logins
from pip._vendor.packaging.markers import Marker
from pip._vendor.packaging.requirements import Requirement

DIRECT = r"(?:([\w.-]+) *(\[.*?\])? *@ *)?([\w+]+://\S+?)(?:(?: +;|; ) *(.*))?"


@dataclass
class Want:
    name: str | None
    line: str  # without its marker
    extras: str = ""
    specifier: str = ""
    hashes: list[str] = field(default_factory=list)
    # Of a repository or an archive, whose metadata only a build can tell.
    project: Json | None = None
    applies: bool = True


def project_at(url: str, fragment: dict[str, list[str]]) -> Json:
    entry = {"url": without_logins(url), "direct": True}
    if url.startswith("git+"):
        path = urlsplit(url).path
        ref = path.rpartition("@")[2] if "@" in path else ""
        entry = {"url": without_logins(url[: len(url) - len(ref) - bool(ref)]), "ref": ref}
    elif not re.match("https?:|file:", url):
        raise ValueError("only git repositories and HTTP downloads can be pinned")
    return {**entry, **{key: fragment[key][0] for key in {"subdirectory", "sha256"} & {*fragment}}}


def parse_direct(match: re.Match[str]) -> Want:
    url, _, tail = match[3].partition("#")
    fragment = parse_qs(tail)
    egg = re.match(r"([\w.-]*)(\[.*\])?", fragment.get("egg", [""])[0])
    assert egg
    is_wheel = file_name(url).endswith(".whl")
    name = match[1] or (file_name(url).split("-")[0] if is_wheel else egg[1])
    extras = match[2] or egg[2] or ""
    return Want(
        name=normal_name(name) or None,
        line=f"{name}{extras} @ {url}",
        extras=extras,
        hashes=fragment.get("sha256", []),
        project=None if is_wheel else project_at(url, fragment),
        applies=not match[4] or Marker(match[4]).evaluate({"extra": ""}),
    )


def parse(item: Json) -> Want:
    try:
        direct = re.fullmatch(DIRECT, item["text"].strip())
        if direct:
            want = parse_direct(direct)
        else:
            need = Requirement(item["text"])
            extras = f"[{','.join(sorted(need.extras))}]" if need.extras else ""
            want = Want(
                normal_name(need.name),
                f"{need.name}{extras}{need.specifier}",
                extras,
                str(need.specifier),
            )
            want.applies = not need.marker or need.marker.evaluate({"extra": ""})
    except ValueError as error:
        cause = f'"{item["text"]}" is no requirement: {str(error).splitlines()[0]}'
        raise Refusal(without_logins(cause), item.get("at")) from None
    want.hashes = item.get("hashes") or want.hashes
    return want
