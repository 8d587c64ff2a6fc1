"""Layers whose bytes depend on nothing of the host. If one changes, so do users' images."""

import pytest
from support.stand_ins import base_with_stand_ins, noting_component


def diff_ids(image):
    ids = image.config["rootfs"]["diff_ids"]
    return {step: diff_id[7:] for step, diff_id in zip(image.steps, ids, strict=True)}


def test_files_on_scratch(project):
    project.write("site/a.conf", "a\n")
    project.write("site/bin/tool", "#!/bin/sh\n", 0o700)
    project.write("site/" + "long-" * 30 + "name", "b\n")
    (project.dir / "site/link").symlink_to("a.conf")
    project.recipe(
        """
        files:
          - {from: site, to: /opt/site}
          - {from: site/a.conf, to: /etc/, owner: "7:8", mode: "0600"}
        """,
        base="scratch",
    )
    assert diff_ids(project.build()) == {
        "files": "201d10e88785ba2b3b5631513522140146cec1afb03bb6dc2cd39352e7455458",
    }


def test_components_that_run_only_the_shell(project):
    project.recipe("""
        gpu: {arch: [gfx942, "9.0"]}
        components:
          one:
            pre: export WORD=first
            run: echo $WORD $PREFIX $GPU_TARGETS $CUDAARCHS $SOURCE_DATE_EPOCH >/opt/one
            post: ": >/tmp/dropped; echo changed >/opt/old/a"
            exports: {FROM_ONE: exported}
          two:
            needs: one
            owner: "5:6"
            run: read -r line </opt/one; echo $line $FROM_ONE $PWD >/home/ann/two
    """)
    layers = diff_ids(project.build())
    assert layers["one"] == "fe2359dab95f25283bca3f7a134824d3b1f6bd931812f3b0f7bbbdfb220b3471"
    assert layers["two"] == "2c03b9d02e9b600da3429e1f0a4e85a6e2464b7368d440c0c9e7b3ad23b80ec5"


SYSTEMS = {
    "cmake": "48458670a9e538a519f41121f8e7688ca5fc1091bde8858ca36bd8be5c2bffbe",
    "make": "36be01b32580c6414612c81104e47bc74c4f690e4ec7c159c0a5153f945d18f7",
    "autotools": "270cc3ad25e91c3aea53a4ce501f357f4a12fefe13bddd4c9b1fdd9203ecd2f8",
    "python": "1608f89e0db8b041ef26f70dab3a8622bc15fe81954aac3d5260983dac92d731",
}


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_commands_of_a_build_system(project, system):
    """The layer holds each command's arguments, and the variables that `post` then sees."""
    project.base = base_with_stand_ins(project)
    keys = noting_component(project, system, "/opt/calls", env={"JOBS": "3", "PREFIX": "/other"})
    project.component("gfx942,gfx950,9.0", **keys)
    image = project.build()
    assert diff_ids(image)["one"] == SYSTEMS[system], image.read("/opt/calls")
