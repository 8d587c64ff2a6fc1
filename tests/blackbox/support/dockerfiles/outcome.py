"""What a build gave, as plain data, and the differences between two such outcomes."""

import difflib
import gzip
import hashlib
import io
import json
import posixpath
import re
import subprocess
import tarfile

from ..image import Image
from ..shell import program

SETTINGS = ["Env", "Cmd", "Entrypoint", "User", "WorkingDir", "Labels", "ExposedPorts", "Volumes"]
SETTINGS += ["StopSignal", "Healthcheck", "Shell", "OnBuild"]
TYPES = {tarfile.DIRTYPE: "folder", tarfile.SYMTYPE: "symlink", tarfile.FIFOTYPE: "fifo"}
TYPES |= {tarfile.CHRTYPE: "character device", tarfile.BLKTYPE: "block device"}
MOST_LINES = 40


def content_of(data):
    """Short text is kept, so that a difference can be read."""
    if len(data) <= 4096 and b"\0" not in data:
        return data.decode(errors="backslashreplace")
    return f"{len(data)} bytes, sha256:{hashlib.sha256(data).hexdigest()[:16]}"


def node_of(archive, member):
    node = {"type": TYPES.get(member.type, "file"), "owner": f"{member.uid}:{member.gid}"}
    if member.issym():
        return node | {"target": member.linkname}
    node["mode"] = f"{member.mode & 0o7777:o}"
    if member.isreg():
        node["content"] = content_of(archive.extractfile(member).read())
    if member.ischr() or member.isblk():
        node["device"] = f"{member.devmajor}:{member.devminor}"
    if xattrs := {name: value for name, value in member.pax_headers.items() if ".xattr." in name}:
        node["xattrs"] = xattrs
    return node


def absolute(name):
    return posixpath.normpath("/" + name.lstrip("/"))


def remove_below(nodes, path):
    prefix = path.rstrip("/") + "/"
    for name in [name for name in nodes if name.startswith(prefix)]:
        del nodes[name]


def apply_layer(nodes, tar):
    """The names of one hard-linked file share one node."""
    with tarfile.open(fileobj=io.BytesIO(tar)) as archive:
        members = [(absolute(member.name), member) for member in archive]
        # Whiteouts hide only what lower layers hold, wherever they stand in the archive.
        members.sort(key=lambda pair: not posixpath.basename(pair[0]).startswith(".wh."))
        for path, member in members:
            parent, name = posixpath.split(path)
            if name == ".wh..wh..opq":
                remove_below(nodes, parent)
            elif name.startswith(".wh."):
                hidden = posixpath.join(parent, name[4:])
                nodes.pop(hidden, None)
                remove_below(nodes, hidden)
            elif name:
                while parent != "/" and nodes.get(parent, {}).get("type") != "folder":
                    nodes[parent] = {"type": "folder", "owner": "0:0", "mode": "755"}
                    parent = posixpath.dirname(parent)
                if path in nodes and not member.isdir():
                    remove_below(nodes, path)
                linked = member.islnk()
                nodes[path] = (
                    nodes[absolute(member.linkname)] if linked else node_of(archive, member)
                )


def flatten(tars):
    nodes, names = {}, {}
    for tar in tars:
        apply_layer(nodes, tar)
    for path in sorted(nodes):
        names.setdefault(id(nodes[path]), []).append(path)
    return {
        path: nodes[path] | ({"links": " ".join(group)} if len(group) > 1 else {})
        for group in names.values()
        for path in group
    }


def layer_tars(image):
    for descriptor, diff_id in zip(
        image.manifest["layers"] or [], image.config["rootfs"]["diff_ids"] or [], strict=True
    ):
        data = image.blob(descriptor)
        if descriptor["mediaType"].endswith("gzip"):
            data = gzip.decompress(data)
        elif descriptor["mediaType"].endswith("zstd"):
            data = subprocess.check_output([program("zstd"), "-d"], input=data)
        assert "sha256:" + hashlib.sha256(data).hexdigest() == diff_id
        yield data


def of_image(layout):
    image = Image(layout)
    # A runtime reads a missing field, a null and an empty one alike.
    config = {name: image.settings.get(name) or None for name in SETTINGS}
    config |= {name: image.config.get(name) or None for name in ["author", "os", "architecture"]}
    history = [entry.get("created_by", "") for entry in image.config.get("history") or []]
    return {"files": flatten(layer_tars(image)), "config": config, "history": history}


def of_folder(top):
    tar = subprocess.check_output([program("tar"), "-cC", top, "."])
    return {"files": flatten([tar]), "config": {}, "history": []}


def of_build(case, site, status, log, result):
    if status:
        return {"refused": site.blank(log)}
    found = of_folder(result) if case.local else of_image(result)
    if case.unstable:
        files = found["files"].items()
        found["files"] = {path: node for path, node in files if not re.match(case.unstable, path)}
    if case.equivalent:
        found["history"] = []
    return json.loads(site.blank(json.dumps(found)))


def changed_lines(label, expected, made):
    lines = difflib.unified_diff(list(map(repr, expected)), list(map(repr, made)), n=0)
    return [f"{label} {line}" for line in list(lines)[2:] if not line.startswith("@@")]


def changed_fields(label, expected, made):
    for field in sorted(expected.keys() | made.keys()):
        old, new = expected.get(field), made.get(field)
        if old == new:
            continue
        if field == "content" and old and new:
            yield from changed_lines(f"{label}:", old.splitlines(True), new.splitlines(True))
        elif field == "Env" and old and new:
            yield from changed_lines(f"{label}: Env", old, new)
        else:
            yield f"{label}: {field} -{old!r} +{new!r}"


def summary(node):
    return " ".join(repr(value)[:40] if name == "content" else str(value) for name, value in node)


def changed_files(expected, made):
    for path in sorted(expected.keys() | made.keys()):
        if path in expected and path in made:
            yield from changed_fields(path, expected[path], made[path])
        else:
            sign, side, other = ("-", expected, made) if path in expected else ("+", made, expected)
            parent = posixpath.dirname(path)
            # A folder that only one side has stands for all that is in it.
            if parent == "/" or parent in other or parent not in side:
                yield f"{sign}{path} ({summary(side[path].items())})"


def keyword_of(entry):
    """BuildKit names the layer of a folder that serves as a base by a line of its progress."""
    return "COPY" if entry.startswith("[") else entry.partition(" ")[0]


def differences(expected, made):
    """One line for each. A minus marks what was expected, and a plus what was made."""
    if "refused" in expected and "refused" in made:
        return []
    if "refused" in expected:
        return ["built, but should be refused:", *expected["refused"].splitlines()[-1:]]
    if "refused" in made:
        return ["refused, but should be built:", *made["refused"].splitlines()[-15:]]
    lines = [*changed_fields("config", expected["config"], made["config"])]
    # The rest of an entry is for people to read, and BuildKit signs it with its name.
    keywords = [list(map(keyword_of, one["history"])) for one in (expected, made)]
    lines += changed_lines("history", *keywords)
    lines += changed_files(expected["files"], made["files"])
    more = len(lines) - MOST_LINES
    return lines[:MOST_LINES] + [f"and {more} more"] * (more > 0)
