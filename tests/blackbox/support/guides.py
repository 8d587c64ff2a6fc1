"""Follows a guide as its reader would: saves its files, types its commands, compares the output."""

import re
import shlex
from pathlib import Path

from .shell import sh

GUIDES = Path(__file__).parents[3] / "docs/guides"
BLOCK = re.compile(r"(?ms)(?:\bas\s`([^`]+)`:\n\n)?^```(\w+)\n(.*?)^```")
COMMAND = re.compile(r"(?m)^\$ ((?:.*\\\n)*.*)\n")
# What differs between runs: whatever is left out, digests, sizes, and measured decimals.
VARYING = {
    r"\.\.\.": ".*",
    r"sha256:\w{64}": r"sha256:\w{64}",
    r"\b[\d.]+ [kMG]?B\b": r"[\d.]+ [kMG]?B",
    r"(?<![\[,] )(?<!\[)\b\d+\.\d+\b": r"[\d.]+",
}
END = "@@ exit status"


def pattern_of(line):
    parts = re.split(f"({'|'.join(VARYING)})", line)
    for index, part in enumerate(parts):
        loose = [new for old, new in VARYING.items() if index % 2 and re.fullmatch(old, part)]
        parts[index] = loose[0] if loose else re.escape(part)
    return "".join(parts)


def assert_printed(shown, printed):
    """Each line that is shown must be printed, in that order, and others may come between."""
    lines = (line.rstrip() for line in printed.splitlines())
    for line in shown.splitlines():
        found = line == "..." or any(re.fullmatch(pattern_of(line), one) for one in lines)
        assert found, f"{printed}\nlacks: {line}"


def read(text):
    """Returns the shell script that does it all, and each command with its output."""
    script, commands = [], []
    for file, language, content in BLOCK.findall(text):
        if file:
            script.append(f"printf %s {shlex.quote(content)} | install -Dm644 /dev/stdin {file}")
        elif language == "console":
            parts = COMMAND.split(content)[1:]
            for command, output in zip(parts[::2], parts[1::2], strict=True):
                script.append(f'{{ {command}\n}} 2>&1; s=$?; echo "{END} $s"; (exit $s)')
                commands.append((command, output))
    return "\n".join([*script, "true"]), commands


def follow(name, project, launcher=(), places=None):
    """A command may fail only where the guide goes on to show its exit status."""
    text = (GUIDES / name).read_text()
    for theirs, ours in (places or {}).items():
        text = text.replace(theirs, ours)
    script, commands = read(text)
    said = sh(*launcher, "bash", "-c", script, cwd=project.dir, env=project.env, timeout=3000)
    parts = re.split(rf"{END} (\d+)\n?", said)
    assert commands and len(parts) == 2 * len(commands) + 1, said
    for index, (command, shown) in enumerate(commands):
        printed, status = parts[2 * index], parts[2 * index + 1]
        may_fail = [one for one, _ in commands[index + 1 : index + 2]] == ["echo $?"]
        assert status == "0" or may_fail, f"$ {command}\n{printed}"
        assert_printed(shown, printed)
