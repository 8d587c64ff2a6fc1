"""usage: pb_resolve.py TASK.json

Chooses the files that a pip step installs over this image. It answers with `packages`, or with
what the tool must `fetch` before it runs this again. Whatever it installs is thrown away.
"""

from __future__ import annotations

import email
import json
import re
import sys
from pathlib import Path

from pb_choose import wrong_hash
from pb_common import Json, Refusal, answer, normal_name
from pb_image import WORK, describe, remembered
from pb_install import Project, in_any_order, install, is_wheel
from pb_requirement import Want, parse
from pb_solvers import Unsolved
from pb_task import Missing, Task, is_same, key_of

# Code that is compiled against one release of these does not load with another.
BINARY_INTERFACES = {"torch", "numpy"}


def is_blamed(name: str, output: str) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(name)}[=<> `]", output))


class Resolution(Task):
    def __init__(self, task: Json) -> None:
        super().__init__(task)
        # The metadata that building gave for each source distribution and checkout, by key_of().
        self.examined: dict[str, Json] = {}
        self.chosen: list[Json] = []

    def tools_for(self, requires: list[str]) -> list[Json]:
        ships = {one["name"]: one["version"] for one in self.chosen if "version" in one}
        provided = {*self.vendors, *BINARY_INTERFACES & {*ships, *self.image}}
        provided |= {"oldest-supported-numpy"} if "numpy" in provided else set()
        wants = [parse({"text": text}) for text in requires]
        return self.solve(
            [want.line for want in wants if want.applies and want.name not in provided],
            image=[one for name, one in self.image.items() if name not in ships],
            versions={**self.task["tool_versions"], **ships},
            options={**self.options, "no-binary": [], "constraint": []},
        )

    def examine(self, entry: Json) -> None:
        """Learns which tools build a project, and if no resolver knows it, its metadata."""

        def work() -> Json:
            project = Project(self.fetched([entry])[0])
            project.add_tools(self.fetched(self.tools_for(project.system["requires"])))
            tools = self.tools_for(project.system["requires"] + project.call("requires"))
            if "version" in entry and (entry["name"], entry["version"]) not in self.described:
                return {"build": tools}
            project.add_tools(self.fetched(tools))
            metadata = email.message_from_string(project.call("metadata"))
            return {"build": tools, **describe(metadata, metadata.get_all("Requires-Dist") or [])}

        self.examined[key_of(entry) + entry.get("subdirectory", "")] = remembered(entry, work)

    def findings(self, entry: Json) -> Json | None:
        return self.examined.get(key_of(entry) + entry.get("subdirectory", ""))

    def install_more(self) -> bool:
        """For a setup.py that imports other packages: the wheels first, and if need be the rest."""
        if not self.task["uv"]:
            return False  # pip would take them for the image's own, and leave them out of the pin.
        wheels = list(filter(is_wheel, self.chosen))
        built = [{**one, **(self.findings(one) or {})} for one in self.chosen if self.findings(one)]
        for entries in wheels, built:
            marks = {key_of(one): WORK / "installed" / one["name"] for one in entries}
            entries = self.fetched([one for one in entries if not marks[key_of(one)].exists()])
            if entries:
                install([{**one, "build": self.fetched(one.get("build", []))} for one in entries])
                for mark in marks.values():
                    mark.mkdir(parents=True, exist_ok=True)
                return True
        return False

    def choose(self) -> list[Json]:
        """One round, with what is known of the projects so far."""
        lines, projects, later, fixed = [], [], [], {**self.vendors}
        locked = [self.pinnable(one) for one in self.locked.values()]
        wants = self.wants + [
            Want(one["name"], "", project=one) for one in locked if "version" not in one
        ]
        for want in wants:
            entry = want.project and self.pinnable(want.project)
            found = entry and self.findings(entry)
            if not entry:
                lines.append(want.line)
            elif not found:
                projects.append(entry)
                later += [want.name] if want.name else []
            elif found["name"] in self.vendors:
                raise Refusal(self.vendor_cure(found["name"]))
            elif want.name not in (None, found["name"]):
                raise Refusal(f"{entry['url']} holds {found['name']}, and not {want.name}")
            else:
                lines.append(found["name"] + want.extras)
                if found["name"] not in fixed:
                    projects.append({**entry, "name": found["name"], "version": found["version"]})
                    fixed[found["name"]] = {**found, "requires": self.needs_of(found, wants)}
        locked = [one for one in locked if "version" in one]
        fixed.update({one["name"]: one for one in locked})
        lacking = [
            one for one in locked if "ref" in one or not is_same(one, self.image.get(one["name"]))
        ]
        others = self.solve(
            lines,
            constraints=[want.line for want in self.constraints],
            fixed=list(fixed.values()),
            versions=self.task["versions"],
            sources=self.sources,
            no_deps=self.task["no_deps"],
            later=later,
        )
        return projects + lacking + others

    def needs_of(self, found: Json, wants: list[Want]) -> list[str]:
        """Moves the projects that one depends on to `wants`, since a resolver would need git."""
        needs = {text: parse({"text": text}) for text in found["requires"]}
        inner = [text for text in needs if needs[text].project and needs[text].applies]
        wants += [] if self.task["no_deps"] else [needs[text] for text in inner]
        return [text for text in needs if text not in inner]

    def try_to_choose(self) -> bool:
        try:
            self.chosen = self.choose()
            return True
        except Unsolved as failure:
            # Until it is examined, a package whose metadata uv cannot build needs nothing.
            unbuilt = re.search(
                r"Failed to (?:download and )?build `([\w.-]+)==([^`]+)`", failure.output
            )
            key = unbuilt and (normal_name(unbuilt[1]), unbuilt[2])
            if key and key not in self.described and len(self.described) < 100:
                self.described[key] = {"name": key[0], "version": key[1], "requires": []}
                return False
            cures = [
                self.vendor_cure(one) for one in self.vendors if is_blamed(one, failure.output)
            ]
            cures += [
                f"{name} {one.get('version', '')} is fixed by a lock file"
                for name, one in self.locked.items()
                if is_blamed(name, failure.output)
            ]
            if self.trusted and "first index" in " ".join(failure.output.split()):
                cures.append(
                    "a package comes from the first index that has it: "
                    "pip_extra_index in its order, then the main one"
                )
            raise Refusal("\n".join([str(failure), *cures]), show_log=True) from None

    def pin(self, entry: Json) -> Json:
        if "sha256" not in entry:
            (entry,) = self.fetched([entry])
        hashes = self.hashes.get(entry["name"])
        if hashes and entry.get("sha256", hashes[0]) not in hashes:
            raise wrong_hash(entry)
        return {key: value for key, value in entry.items() if key != "path"}

    def finish(self) -> Json:
        ships = {one["name"]: one for one in self.chosen}
        tools = {
            name: [
                tool
                for tool in (self.findings(one) or {})["build"]
                if not is_same(tool, ships.get(tool["name"]))
            ]
            for name, one in ships.items()
            if not is_wheel(one)
        }
        everything = [*self.chosen, *(tool for some in tools.values() for tool in some)]
        self.fetched([one for one in everything if "sha256" not in one])
        packages = []
        for name, one in sorted(ships.items()):
            build = {"build": list(map(self.pin, tools[name]))} if name in tools else {}
            packages.append({**self.pin(one), **build})
            if self.image.get(name, {}).get("vendor"):
                self.notes.append(
                    f"{name} {one['version']} replaces the vendor build "
                    f"{self.image[name]['version']}, since the recipe names it"
                )
        nvidias = [name for name in sorted(ships) if name.startswith("nvidia-")]
        if nvidias and "rocm" in self.vendors.get("torch", {}).get("version", ""):
            self.notes.append(f"PyTorch is a ROCm build, and may not need {', '.join(nvidias)}")
        return {"packages": packages, "warnings": self.notes}

    def run(self) -> Json:
        while True:
            if not self.try_to_choose():
                continue
            unknown = [one for one in self.chosen if not is_wheel(one) and not self.findings(one)]
            if not unknown:
                return self.finish()
            self.fetched(unknown)
            in_any_order(unknown, self.examine, self.install_more)
            for one in unknown:
                key = one.get("name", ""), one.get("version", "")
                if key in self.described:
                    self.described[key] = {**(self.findings(one) or {}), "version": key[1]}


def main() -> Json:
    try:
        return Resolution(json.loads(Path(sys.argv[1]).read_text())).run()
    except Missing as missing:
        return {"fetch": missing.args[0]}


if __name__ == "__main__":
    answer(main)
