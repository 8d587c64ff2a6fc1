"""usage: pb_read_files.py RECIPE-FOLDER FILE...

Reads the files of `pip_requirements` on the host, and prints what they ask for. It runs nothing
of theirs, and leaves the meaning of a requirement to the image's Python.
"""

from __future__ import annotations

import hashlib
import json
import re
import sys
from pathlib import Path

from pb_common import Json, Refusal, answer, normal_name, parse_toml, without_logins
from pb_lock_formats import check_choices, from_pylock, from_uv_lock
from pb_pyproject import read_project, warn_if_stale
from pb_requirements_file import ARCHIVES, Reader, read_text


def read(reader: Reader, entry: str) -> None:
    match = re.fullmatch(r"(?s)(.*?)(?:\[([^/]*)\])?", entry)
    assert match
    path = Path(match[1])
    chosen = [normal_name(one) for one in re.findall(r"[^, ]+", match[2] or "")]
    reader.at = []
    if path.name.endswith(ARCHIVES):
        reader.at = [str(path), 1]
        return reader.add("requirements", str(path.parent.resolve(True) / Path(entry).name), [])
    text = read_text(path)
    reader.at = [str(path), 1]
    if path.suffix.lower() not in (".toml", ".lock") or not re.search(r"(?m)^\s*\[", text):
        check_choices(chosen, set())
        return reader.read_requirements(path)
    table = parse_toml(text)
    if "package" not in table and "lock-version" not in table:
        return read_project(reader, path, table, chosen)
    if "metadata" in table:
        raise ValueError("this is Poetry's or PDM's lock file; export it as pylock.toml")
    convert = from_pylock if "lock-version" in table else from_uv_lock
    reader.wants["locks"].append({**convert(table, chosen, reader.local_url), "at": reader.at})
    if convert is from_uv_lock:
        warn_if_stale(reader, path, table)


def request(reader: Reader) -> Json:
    """Returns the request for a pin, without comments, file locations or logins."""
    plain = json.loads(without_logins(json.dumps(reader.wants)))
    for kind in ("requirements", "constraints", "locks"):
        for item in plain[kind]:
            del item["at"]
        plain[kind].sort(key=json.dumps)
    return {
        "requirements": [one["text"] for one in plain["requirements"]],
        "options": plain["options"],
        "sha256": hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest(),
    }


def main() -> Json:
    reader = Reader(Path(sys.argv[1]))
    try:
        for entry in sys.argv[2:]:
            read(reader, entry)
    except OSError as error:
        raise Refusal(f"cannot read {error.filename}: {error.strerror}", reader.at) from None
    except (KeyError, TypeError, AttributeError) as error:
        raise Refusal(f"a field is missing or of the wrong type: {error}", reader.at) from None
    except (Refusal, ValueError) as error:
        raise Refusal(without_logins(str(error)), reader.at) from None
    logins = re.findall(r'https?://[^/\s"]*@[^\s"]*', json.dumps(reader.wants))
    return dict(
        wants=reader.wants,
        request=request(reader),
        local=reader.local,
        logins=logins,
        warnings=reader.warnings,
    )


if __name__ == "__main__":
    answer(main)
