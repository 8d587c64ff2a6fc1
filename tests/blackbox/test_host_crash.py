"""The host loses power during a build: its disk stops, and what was not synced is gone."""

import fcntl
import os
import random
import struct
import subprocess
import time

import pytest
from support.fault_scenario import FaultScenario, processes_naming
from support.project import Project
from support.shell import need_root, sh, wait_until

FS_IOC_SHUTDOWN = 0x8004587D
KEEP_THE_JOURNAL, KEEP_NOTHING = 1, 2


class Disk:
    def __init__(self, folder, kind):
        self.image, self.top = folder / "disk.img", folder / "disk"
        self.options = "loop,nouuid" if kind == "xfs" else "loop"
        self.top.mkdir()
        sh("truncate", "--size=400M", self.image)
        sh(f"mkfs.{kind}", "-q", self.image)

    def mount(self):
        words = ["mount", "-o", self.options, self.image, self.top]
        return subprocess.run(words, capture_output=True, text=True, check=False).stderr

    def unmount(self):
        sh("umount", self.top)
        # Another test's mount namespace may keep the stopped file system, for a mount to reuse.
        if sh("losetup", "--associated", self.image):
            sh("cp", "--sparse=always", self.image, self.image.with_suffix(".new"))
            self.image.with_suffix(".new").replace(self.image)

    def stop(self, how):
        assert self.top.is_mount()
        fd = os.open(self.top, os.O_RDONLY)
        fcntl.ioctl(fd, FS_IOC_SHUTDOWN, struct.pack("I", how))
        os.close(fd)


@pytest.fixture(params=["ext4", "xfs"])
def disk(request, scratch):
    need_root("mount a disk")
    disk = Disk(scratch, request.param)
    if complaint := disk.mount():
        pytest.skip(f"this host mounts no {request.param} from a file: {complaint}")
    yield disk
    disk.unmount()


@pytest.fixture
def scenario(disk, project, new_registry, busybox, git, new_server):
    on_disk = Project(disk.top / "work", project.tool, project.base)
    return FaultScenario(
        on_disk, new_registry("registry"), busybox, git, new_server(), new_server()
    )


@pytest.mark.parametrize("crashes", [3, pytest.param(100, marks=pytest.mark.extended)])
def test_the_host_crashes(scenario, disk, crashes):
    project, moments = scenario.project, random.Random(1)
    other = project.digest("--set", "WORD=two", "--output", "oci:other")
    scenario.reset()
    began = time.monotonic()
    scenario.finish(scenario.start())
    duration = time.monotonic() - began
    for crash in range(crashes):
        scenario.reset()
        sh("sync", "--file-system", disk.top)
        process = scenario.start()
        time.sleep(moments.uniform(0, 1.2 * duration))
        disk.stop(KEEP_NOTHING if crash % 3 == 2 else KEEP_THE_JOURNAL)
        process.kill()
        process.communicate()
        wait_until(lambda: not processes_naming(f"{project.cache}\0"), "no process is left")
        disk.unmount()
        assert not disk.mount()
        scenario.assert_outputs_are_whole()
        # This build runs a step on the trees and sources that the crash has left.
        assert project.digest("--set", "WORD=two", "--output", "oci:other") == other
        assert project.digest(*scenario.flags) == scenario.clean == scenario.pushed()
        scenario.assert_outputs_are_whole()
