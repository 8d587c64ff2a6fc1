"""The three guides, word for word, on the real mirrors and a real Slurm."""

import os

import pytest
from support import health_nodes
from support.guides import follow
from support.registry import skopeo_copy
from support.shell import program
from support.slurm import run_slurm, run_slurm_on


@pytest.fixture
def reader(project):
    project.use_host_network_settings()
    project.env["PATH"] = f"{project.tool.parent}:{project.env['PATH']}"
    return project


def test_a_guide_that_is_wrong_fails(reader):
    guide = "```console\n$ echo built in 1.5 s; echo gfx90a\nbuilt in 2.0 s\ngfx90a\n```\n"
    follow(reader.write("right.md", guide), reader)
    for old, new in [("\ngfx90a", "\ngfx942"), ("echo gfx90a", "echo gfx90a; false")]:
        with pytest.raises(AssertionError):
            follow(reader.write("wrong.md", guide.replace(old, new)), reader)


@pytest.mark.extended
def test_from_a_dockerfile_to_an_image(reader, new_project, new_registry):
    """A mirror stands in for Docker Hub, with a Debian that is made from the packages."""
    maker, registry = new_project("maker"), new_registry("registry")
    maker.use_host_network_settings()
    maker.recipe(base="debian:trixie")
    skopeo_copy(f"oci:{maker.build().layout}", f"docker://{registry}/library/debian:trixie")
    mirrors = f'[[registry]]\nprefix = "docker.io"\nlocation = "{registry}"\n'
    reader.env["CONTAINERS_REGISTRIES_CONF"] = str(maker.write("registries.conf", mirrors))
    follow("dockerfile-to-image.md", reader, places={"registry.example": registry})


@pytest.mark.extended
def test_from_an_extension_to_a_slurm_job(reader, servers):
    reader.env["PATH"] += f":{os.path.dirname(program('apptainer'))}"
    login = " ".join(servers.enter_context(run_slurm(reader.top / "slurm")))
    # The cluster has a network of its own, from which the mirrors cannot be reached.
    places = {"$ srun": f"$ {login} srun"}
    # Under a real root, Apptainer asks for capabilities that the tests' host may lack.
    places[" apptainer "] = " unshare --map-root-user apptainer "
    follow("extension-to-slurm-job.md", reader, places=places)


@pytest.mark.extended
def test_finding_a_bad_node(reader, new_cluster, servers):
    cluster = new_cluster(5, rails=2)
    cluster.slow_down_sending(2, rail=1)
    nodes = [health_nodes.mi300x(reader.top / f"node{number}") for number in range(5)]
    nodes[4].set_link(health_nodes.GPUS[5], 4, 32)
    with_model = f"""#!/bin/sh
        [ "$2" != health ] || set -- "$@" --sysroot {reader.top}/$SLURMD_NODENAME
        exec {reader.tool} "$@"
    """
    stand_in = reader.write("bin/primusbuild", with_model, 0o755)
    reader.env["PATH"] = f"{stand_in.parent}:{reader.env['PATH']}"
    follow(
        "bad-node.md", reader, servers.enter_context(run_slurm_on(cluster, reader.top / "slurm"))
    )
