"""Holds the files of our wheel layers against those that pip itself leaves on the same base."""

import hashlib
import json
import os

from .shell import need_root, sh

# Bytecode also records which strings its process happened to share, so it is compared as code.
SAME_CODE = """
import marshal, sys
def facts(code):
    if not hasattr(code, "co_code"):
        return sorted(map(repr, code)) if isinstance(code, frozenset) else repr(code)
    names = [name for name in dir(code) if name.startswith("co_") and name != "co_consts"]
    plain = [getattr(code, name) for name in names if name != "co_lnotab"]
    return [one for one in plain if not callable(one)], list(map(facts, code.co_consts))
for path in sys.stdin.read().splitlines():
    ours, theirs = (open(root + path, "rb").read() for root in sys.argv[1:])
    first, second = ((one[:16], facts(marshal.loads(one[16:]))) for one in (ours, theirs))
    if first != second:
        print(path)
"""


def listing(root):
    entries = {}
    for folder, folders, files in os.walk(root):
        for path in (os.path.join(folder, name) for name in folders + files):
            status, content = os.lstat(path), None
            if os.path.islink(path):
                content = os.readlink(path)
            elif os.path.isfile(path):
                with open(path, "rb") as file:
                    content = hashlib.file_digest(file, "sha256").hexdigest()
            name = path.removeprefix(str(root))
            entries[name] = oct(status.st_mode), status.st_uid, status.st_gid, content
    return entries


def assert_as_pip(project, names, python="/usr/bin/python3"):
    """The wheels are in the project's folder "wheels". Returns our image and what it has said."""
    need_root("see the owners of an image's files")
    pip = "python3 -m pip install --no-index --no-deps --no-cache-dir -f ."
    run = f"{pip} {' '.join(names)}"
    project.component(source={"path": "wheels"}, run=run, owner="keep")
    project.write("app.yaml", (project.dir / "app.yaml").read_text() + "\npip_check: warn")
    theirs = project.build().root
    project.recipe(f"packages: {json.dumps({'pip': names, 'pip_no_deps': True})}\npip_check: warn")
    image = project.build()
    ours, wanted = listing(image.root), listing(theirs)
    differ = {path for path in {*ours, *wanted} if ours.get(path) != wanted.get(path)}
    bytecode = {path for path in differ & {*ours} & {*wanted} if path.endswith(".pyc")}
    bytecode = {path for path in bytecode if ours[path][:3] == wanted[path][:3]}
    wrong = [f"{path}: {ours.get(path)}, not {wanted.get(path)}" for path in differ - bytecode]
    wrong += sh(python, "-c", SAME_CODE, image.root, theirs, input="\n".join(bytecode)).splitlines()
    assert not wrong, "\n".join(sorted(wrong)[:40])
    count = sum(path.endswith(".pyc") for path in ours)
    print(f"{len(ours)} entries agree; of {count} .pyc files, {len(bytecode)} only as code")
    return image
