"""apt_suites, on bases whose sources name a mirror with several suites."""

import json

import pytest
from support.apt_mirror import AptMirror

ONE_LINE = {
    "sources.list": "# deb {url}/old stable main\r\n"
    "deb [trusted=yes] {url}-security stable-security main\r\n"
    "deb [ trusted=yes ]\t{url} stable main # the mirror\r\n"
    "deb [trusted=yes] {url} stable universe\r\n"
}
DEB822 = {
    "sources.list.d/a-vendor.list": "deb [trusted=yes] {url}-security stable main\n",
    "sources.list.d/ubuntu.sources": "Enabled: no\nTypes: deb\nURIs: {url}/old\nSuites: stable\n"
    "Components: main\n\n# The mirror.\ntypes: deb\nURIs: {url}\nSuites: stable\n"
    "Components: main\n universe\nTrusted: yes\n",
}


@pytest.fixture
def project(project, common):
    """The tests share a cache, so that the base is unpacked once."""
    project.use_cache(common / "shared-cache")
    return project


@pytest.fixture
def mirror(web):
    mirror = AptMirror(web)
    for name in ["libleaf", "libshared", "tool"]:
        mirror.add("stable", name, "1")
        mirror.add("experimental", name, "2")
    mirror.add("experimental", "libmiddle", "2", "libleaf (>= 2)")
    mirror.add("experimental", "runtime", "2", "libmiddle, libshared", component="universe")
    mirror.add("experimental", "stray", "2")
    # A second repository, which has none of the other suites.
    for path, data in list(web.files.items()):
        for suite in ["stable", "stable-security"] * ("/dists/stable/" in path):
            web.files[path.replace("/dists/stable/", f"-security/dists/{suite}/")] = data
        if path.endswith("_1_all.deb"):
            web.files[path.replace("/distro/", "/distro-security/")] = data
    return mirror


def use_sources(project, debian, mirror, sources):
    for name, text in sources.items():
        project.write(f"apt/{name}", text.format(url=mirror.url))
    project.recipe("files: [{from: apt, to: /etc/apt}]", base=debian)
    project.digest("--output", "oci:base.oci")
    project.base = "oci:base.oci"


def pinned(project, owner="packages"):
    return {one["name"]: one["version"] for one in project.pins[owner][0]["packages"]}


def ask(project, *names, suites=("experimental",)):
    project.recipe("packages: " + json.dumps({"apt": names, "apt_suites": suites}))


@pytest.mark.parametrize("sources", [ONE_LINE, DEB822], ids=["one-line", "deb822"])
def test_a_suite_gives_only_what_asks_for_it_and_what_that_needs(project, debian, mirror, sources):
    use_sources(project, debian, mirror, sources)
    ask(project, "runtime/experimental", "tool", suites=["experimental", "unasked"])
    image = project.build()
    expected = {"runtime": "2", "libmiddle": "2", "libleaf": "2", "libshared": "1", "tool": "1"}
    assert pinned(project) == expected
    assert {name: image.read(f"/usr/share/{name}/version") for name in expected} == expected
    assert not [name for name in image.layer("packages:apt") if name.startswith("etc/apt")]
    mirror.add("experimental", "runtime", "3")
    assert project.digest("--locked", "--offline") == image.digest
    ask(project, "runtime/experimental", "tool", "tool/experimental")
    project.verb("lock")
    assert pinned(project) == expected | {"tool": "2", "runtime": "2"}


def test_an_older_suite_and_build_packages(project, debian, mirror):
    use_sources(project, debian, mirror, ONE_LINE)
    mirror.add("oldstable", "libshared", "0.5")
    mirror.add("oldstable", "libleaf", "0.5")
    mirror.add("oldstable", "tool", "0.5", "libshared (= 0.5), libleaf")
    mirror.add("oldstable", "tool-dev", "0.5", "tool (= 0.5)")
    project.recipe("""
        packages: {apt: [tool/oldstable], apt_suites: oldstable}
        build_packages: {apt: [tool-dev/oldstable]}
        components: {one: {run: cp /usr/share/tool-dev/version /built-with}}
    """)
    assert project.build().read("/built-with") == "0.5"
    assert pinned(project) == {"tool": "0.5", "libshared": "0.5", "libleaf": "1"}


def test_what_a_suite_cannot_give_is_named(project, debian, mirror):
    use_sources(project, debian, mirror, DEB822)
    ask(project, "runtime/experimental", "stray")
    project.fails("'stray' has no installation candidate.*only if it is written as NAME/SUITE")
    mirror.add("stable", "settled", "1")
    ask(project, "settled/experimental")
    project.fails("the suite experimental has no package settled")
    ask(project, "tool/experimental", suites=[])
    project.fails("tool/experimental asks for a suite; .* list it under apt_suites")
    ask(project, "tool", suites=["../x"])
    project.refuses(r"app.yaml:4:\d+: error: a suite is one name")
    project.base = debian
    ask(project, "tool/experimental")
    project.fails("the base's apt sources name no mirror to take the suite experimental from")
