"""A CI runner's container: root, with Docker's capabilities and no namespaces or mounts."""

import contextlib
import json
from pathlib import Path

from .image import podman_command
from .shell import sh

CAPABILITIES = (
    "AUDIT_WRITE,CHOWN,DAC_OVERRIDE,FOWNER,FSETID,KILL,MKNOD,NET_BIND_SERVICE,NET_RAW,"
    "SETFCAP,SETGID,SETPCAP,SETUID,SYS_CHROOT"
)
FORBIDDEN = {"unshare", "setns", "clone", "clone3", "mount", "umount", "umount2", "pivot_root"}
FORBIDDEN |= {"fsopen", "fsconfig", "fsmount", "fspick", "open_tree", "move_mount", "mount_setattr"}
NEW_NAMESPACES = 0x7E020000


def dockers_profile():
    """podman's own profile allows what Docker's keeps for CAP_SYS_ADMIN."""
    profile = json.loads(Path("/usr/share/containers/seccomp.json").read_text())
    for rule in profile["syscalls"]:
        rule["names"] = [name for name in rule["names"] if name not in FORBIDDEN]
    plain = {"index": 0, "value": NEW_NAMESPACES, "valueTwo": 0, "op": "SCMP_CMP_MASKED_EQ"}
    profile["syscalls"] = [rule for rule in profile["syscalls"] if rule["names"]] + [
        {"names": ["clone"], "action": "SCMP_ACT_ALLOW", "args": [plain]},
        {"names": sorted(FORBIDDEN - {"clone", "clone3"}), "action": "SCMP_ACT_ERRNO"},
    ]
    return json.dumps(profile)


@contextlib.contextmanager
def in_container(project, *shared):
    """Each command gets a new container with the host's programs, and so an empty cache."""
    root = project.top / "runner"
    (root / "etc").mkdir(parents=True, exist_ok=True)
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    sh("mkdir", "--parents", "--mode=1777", root / "tmp")
    sh("ln", "--symbolic", "--force", "usr/bin", "usr/sbin", "usr/lib", "usr/lib64", root)
    profile = project.top / "seccomp.json"
    flags = ["--cap-drop=all", f"--cap-add={CAPABILITIES}", f"--security-opt=seccomp={profile}"]
    flags += ["--env-host", "--env=PRIMUSBUILD_CACHE_DIR=/cache", f"--workdir={project.dir}"]
    for path in ["/usr", "/etc/alternatives", "/etc/ssl", project.tool.parents[2], *shared]:
        flags.append(f"--volume={path}:{path}:ro")
    flags.append(f"--volume={project.top}:{project.top}")
    with podman_command(project.top, "vfs") as podman:
        profile.write_text(dockers_profile())
        project.launcher = [*podman, *flags, "--rootfs", f"{root}:O"]
        try:
            yield
        finally:
            project.launcher = []
