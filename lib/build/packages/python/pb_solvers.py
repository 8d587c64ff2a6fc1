"""Asks uv, or else the image's pip, which packages meet some requirements.

A problem has `requirements` and `constraints` as lines, pip's `options`, `sources` (an index by
package), and `no_deps`. Its `image` holds the installed distributions, which serve where they can.
`fixed` ones always serve, `described` ones have the given metadata, and `versions` are preferred.
Those named in `later` are left out for now.
The answer is a list of packages in the form of pb_lock_formats.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
from pathlib import Path
from typing import Any

from pb_common import Json, Refusal, normal_name, parse_toml
from pb_image import WORK, run, write_stub
from pb_lock_formats import from_pylock

FOLDER = WORK / "problem"


class Unsolved(Refusal):
    def __init__(self, solver: str, output: str) -> None:
        super().__init__(f"{solver} cannot resolve the packages", show_log=True)
        self.output = output


def write(name: str, lines: list[str]) -> Path:
    (FOLDER / name).write_text("".join(f"{line}\n" for line in lines))
    return FOLDER / name


def toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml(key)} = {toml(one)}" for key, one in value.items()) + "}"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)


def start(problem: Json) -> list[str]:
    """Returns the constraints. Options go into a file, since an index's URL may hold a password."""
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    options = problem["options"]
    lines = [f"--index-url {url}" for url in options.get("index-url", [])[-1:]]
    for name in ["extra-index-url", "find-links"]:
        lines += [f"--{name} {url}" for url in options.get(name, [])]
    for name in ["no-binary", "only-binary"]:
        lines += [f"--{name} {one}" for some in options.get(name, []) for one in some.split(",")]
    write("requirements.in", lines + problem["requirements"])
    stubs = {one["name"]: write_stub(one, FOLDER / "fixed") for one in problem["fixed"]}
    return [*problem["constraints"], *(f"{name} @ {stubs[name].as_uri()}" for name in stubs)]


def flags(options: Json, trust: str) -> list[str]:
    words = ["--no-index"] * bool(options.get("no-index")) + ["--pre"] * bool(options.get("pre"))
    words += [f"--constraint={file}" for file in options.get("constraint", [])]
    return words + [f"{trust}={host}" for host in options.get("trusted-host", [])]


def with_uv(problem: Json, uv: list[str]) -> list[Json]:
    constraints, options = start(problem), problem["options"]
    (FOLDER / "image").mkdir()
    for one in problem["image"]:
        write_stub(one, FOLDER / "image")
    settings = {
        "dependency-metadata": [
            {"name": one["name"], "version": one["version"], "requires-dist": one["requires"]}
            for one in [*problem["image"], *problem["described"]]
        ],
        "override-dependencies": options.get("overrides", [])
        + [f"{name}; sys_platform == 'none'" for name in problem["later"]],
    }
    sources = problem["sources"]
    project = {"name": "primusbuild-image", "version": "0", "dependencies": [*sources]}
    tool = {
        "sources": {name: {"index": name} for name in sources},
        "index": [{"name": name, "url": sources[name], "explicit": True} for name in sources],
    }
    tied = write("pyproject.toml", [f"project = {toml(project)}", f"tool.uv = {toml(tool)}"])
    # uv prefers the versions in its earlier output.
    versions = {**{one["name"]: one["version"] for one in problem["image"]}, **problem["versions"]}
    earlier = [{"name": name, "version": version} for name, version in versions.items()]
    lock = write("pylock.toml", ['lock-version = "1.0"', 'created-by = "uv"'])
    lock.write_text(f"{lock.read_text()}packages = {toml(earlier)}\n")
    env = {name: value for name, value in os.environ.items() if not name.startswith("UV_")}
    env["UV_HTTP_TIMEOUT"] = str(int(float(env.get("PIP_DEFAULT_TIMEOUT", 60))))
    passed, output = run(
        *(*uv, "pip", "compile", "--quiet", "--python", sys.executable, "--output-file", lock),
        *("--cache-dir", WORK / "uv", "--no-build-isolation", "--find-links", FOLDER / "image"),
        *(
            "--config-file",
            write("uv.toml", [f"{key} = {toml(settings[key])}" for key in settings]),
        ),
        *("--constraint", write("constraints.in", constraints)),
        *(
            "--index-strategy",
            "first-index" if problem["trusts_in_order"] else "unsafe-first-match",
        ),
        *flags(options, "--allow-insecure-host"),
        *["--no-deps"] * problem["no_deps"],
        FOLDER / "requirements.in",
        *[tied] * bool(sources),
        env=env,
        cwd=FOLDER,
    )
    if not passed:
        raise Unsolved("uv", output)
    graph = from_pylock(parse_toml(lock.read_text()), [], lambda path: (FOLDER / path).as_uri())
    packages: list[Json] = graph["packages"]
    return packages


def package_of(item: Json) -> Json:
    origin, metadata = item["download_info"], item["metadata"]
    package = {"name": normal_name(metadata["name"]), "version": metadata["version"]}
    package.update(direct=item.get("is_direct"), subdirectory=origin.get("subdirectory"))
    if origin.get("vcs_info", {}).get("vcs") == "git":
        return {**package, "git": origin["url"], "ref": origin["vcs_info"]["commit_id"]}
    if "archive_info" not in origin:
        return {**package, "folder": origin["url"]}
    kind, _, digest = origin["archive_info"].get("hash", "").partition("=")
    sha256 = origin["archive_info"].get("hashes", {kind: digest}).get("sha256")
    return {**package, "files": [{"url": origin["url"], "sha256": sha256}]}


def with_pip(problem: Json) -> list[Json]:
    options = problem["options"]
    if problem["trusts_in_order"] or problem["sources"] or options.get("overrides"):
        raise needs_uv("pip can neither keep indexes in an order of trust, nor obey tool.uv")
    vendors = [one for one in problem["fixed"] if one.get("vendor")]
    constraints = start(
        {**problem, "fixed": [one for one in problem["fixed"] if one not in vendors]}
    )
    constraints += [f"{one['name']}=={one['version']}" for one in vendors]
    fixed = {one["name"] for one in problem["fixed"]}
    kept = [
        f"{name}=={version}" for name, version in problem["versions"].items() if name not in fixed
    ]
    # The options are complete, so pip must not add those of its own settings again.
    env = {name: value for name, value in os.environ.items() if not name.endswith("INDEX_URL")}
    for preferred in [kept, []] if kept else [[]]:
        passed, output = run(
            *(sys.executable, "-m", "pip", "install", "--dry-run", "--progress-bar", "off"),
            *("--cache-dir", WORK / "pip", "--report", FOLDER / "report"),
            *("--constraint", write("constraints.in", constraints + preferred)),
            *("--requirement", FOLDER / "requirements.in", *flags(options, "--trusted-host")),
            *["--no-deps"] * problem["no_deps"],
            env=env,
        )
        if passed:
            return list(map(package_of, json.loads((FOLDER / "report").read_text())["install"]))
        if re.search("no such option: --(dry-run|report)", output):
            raise needs_uv(
                "the image's pip is older than 22.2, and cannot say what it would install"
            )
    raise Unsolved("pip", output)


def needs_uv(cause: str) -> Refusal:
    return Refusal(f"{cause}\ninstall uv on this host, for example with `pipx install uv`")
