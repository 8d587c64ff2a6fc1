"""Builds in a container that forbids namespaces and mounts. A build on the host is the judge."""

import json
import os

import pytest
from support.container import in_container
from support.hosted import run_hosted
from support.packages import AptRepository
from support.random_recipes import RandomRecipe, write_base
from support.registry import log_in
from support.shell import program, sh

SAID = "steps run in a chroot, and are not isolated from this container"


def seeds(quick, end):
    slow = [pytest.param(seed, marks=pytest.mark.extended) for seed in range(quick, end)]
    return [*range(quick), *slow]


def assert_same_digest(project):
    expected = project.digest()
    assert SAID not in project.stderr
    with in_container(project):
        assert project.digest("--locked") == expected
    assert project.stderr.count(SAID) == 1
    assert "cached" not in project.statuses.values()


def test_the_container_forbids_what_dockers_does_and_doctor_says_so(project):
    with in_container(project):
        refusal = "unshare --user true 2>&1; mount -t tmpfs x /tmp 2>&1; stat -fc %T /"
        said = sh(*project.launcher, "/bin/sh", "-c", refusal)
        assert "not permitted" in said and "permission denied" in said and "overlayfs" in said
        checks = json.loads(project.call("doctor", "--json"))["checks"]
        assert {check["name"]: check["status"] for check in checks}["chroot"] == "ok"
        project.component(run="true")
        project.fails("namespace.*--isolation chroot", "--isolation", "userns")


def test_no_change_escapes_the_scan(project):
    """Each of these keeps the size and the mtime of what it changes, or is no change of content."""
    first = """
        cd /opt; mkdir -p kept/deep moved gone; echo aaaa | tee same mode owner linked >swapped
        echo x | tee kept/deep/x moved/x >gone/x; echo bbbb >other; ln -s a link; mkfifo pipe
        ln linked twin; touch -d 2001-01-01 same swapped other
    """
    second = """
        cd /opt; echo bbbb 1<>same; touch -d 2001-01-01 same; chmod 4711 mode; chown 5:6 owner
        mv swapped third; mv other swapped; mv third other; rm twin; ln -sfn b link; rm pipe
        mv moved elsewhere; rm -r gone old; mkdir gone; echo >old; chmod 700 kept/deep
    """
    third = "find /opt | sort >/listed; cat /opt/same /opt/swapped /opt/linked >>/listed"
    components = {"first": {"run": first}, "second": {"needs": "first", "run": second}}
    components["third"] = {"needs": "second", "run": third}
    project.recipe("components: " + json.dumps(components))
    assert_same_digest(project)


def test_a_change_through_one_hard_link_of_a_lower_layer_leaves_the_others(project):
    first = "cd /opt; echo a >a; for name in b c d e f g h; do ln a $name; done; ln -s h to-h"
    second = """
        cd /opt; cp -a /opt /copied; echo more >>a; chmod 600 ../opt/b; mv c moved; ln d new
        echo linked >>new; touch /opt/e; chown -h 5 to-h
    """
    components = {"first": {"run": first}, "second": {"needs": "first", "run": second}}
    project.recipe("components: " + json.dumps(components))
    assert_same_digest(project)


def test_a_step_has_proc_and_dev_and_cannot_change_them(project):
    project.component(
        run="""
            readlink /proc/self/exe >/seen; hostname >>/seen
            grep -c ^MemTotal /proc/meminfo >>/seen
            echo piped | cat /dev/stdin >>/seen; head -c 3 /dev/zero | wc -c >>/seen
            (cd /opt; readlink /proc/self/cwd; echo said >/dev/stderr) >>/seen
            chmod 666 /dev/null 2>/dev/null || echo kept >>/seen
        """
    )
    assert_same_digest(project)
    assert project.build().read("/seen").split()[2:] == ["1", "piped", "3", "/opt", "kept"]


def test_a_step_reaches_only_loopback_unless_it_asks(project):
    project.component(run="nc -w 1 192.0.2.1 9")
    with in_container(project):
        project.fails("Network is unreachable")


@pytest.mark.parametrize("seed", seeds(1, 40))
def test_a_random_recipe(project, seed):
    project.base = f"oci:{write_base(project.top / 'base.oci')}"
    RandomRecipe(seed, project).write()
    assert_same_digest(project)


@pytest.mark.extended
def test_a_ci_job_builds_pushes_and_signs(index, builder, web, new_registry, servers):
    apt = AptRepository(web)
    apt.add("widget", "1.0", postinst="install -d -o 33 -g 33 /var/lib/widget")
    source = builder.source({"main.cpp": "#include <cstdio>\nint main() { std::puts(__FILE__); }"})
    builder.recipe(f"""
        packages: {{apt: [widget], apt_sources: "{apt.source}", pip: [widget]}}
        components:
          one:
            source: {json.dumps(source)}
            run: mkdir -p $PREFIX/bin; g++ -g main.cpp -o $PREFIX/bin/one
            check: one && python3 -c 'import widget'
    """)
    behind, login = new_registry("behind"), ("ann", "password")
    front = servers.enter_context(run_hosted("ghcr", behind, login))
    log_in(builder, front.host, login)
    cosign = os.path.dirname(program("cosign"))
    builder.env |= {"PATH": f"{builder.env['PATH']}:{cosign}", "COSIGN_PASSWORD": "the-password"}
    here = {"cwd": builder.dir, "env": builder.env}
    sh("cosign", "generate-key-pair", **here)

    with in_container(builder, cosign):
        digest = builder.digest(f"--output=docker://{front.host}/app", "--sign=cosign.key")
    assert SAID in builder.stderr
    assert builder.digest("--locked") == digest
    flags = ["--key=cosign.pub", "--insecure-ignore-tlog"]
    (signed,) = json.loads(sh("cosign", "verify", *flags, f"{behind}/app", **here))
    assert signed["critical"]["image"]["docker-manifest-digest"] == digest


@pytest.mark.extended
def test_the_shipped_recipe(project):
    project.use_host_network_settings()
    settings = [path for path in ("/etc/apt", "/etc/dpkg", "/etc/pip.conf") if os.path.exists(path)]
    with in_container(project, *settings):
        digest = project.call("image", "--recipe", "uep.yaml")
    assert SAID in project.stderr
    assert project.call("image", "--recipe", "uep.yaml", "--locked") == digest
