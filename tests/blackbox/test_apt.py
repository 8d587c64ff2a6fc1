import pytest
from support.packages import AptRepository


@pytest.fixture
def apt(project, debian, web):
    project.base = debian
    apt = AptRepository(web)
    apt.add("libwidget", "1:1.0+b1")
    apt.add("widget", "1.0", "libwidget", postinst="install -d -o 33 -g 33 /var/lib/widget")
    apt.add("compiler", "1.0", "libwidget", {"usr/bin/compile": "#!/bin/sh\necho compiled\n"})
    return apt


def installed(project):
    lines = project.run("dpkg-query --show '*widget*' '*compiler*' 2>/dev/null || true")
    return dict(line.split() for line in lines.splitlines() if len(line.split()) == 2)


@pytest.mark.parametrize("who", ["as-is", "single-uid", "subordinate-ids"])
def test_packages_ship_and_build_packages_do_not(project, apt, who):
    if who != "as-is":
        project.become_ordinary(subordinate_ids=who == "subordinate-ids")
    project.recipe(f"""
        packages: {{apt: [widget], apt_sources: "{apt.source}"}}
        build_packages: {{apt: [compiler]}}
        components: {{one: {{run: compile >/result}}}}
    """)
    image = project.build()
    assert image.read("/result") == "compiled\n"
    assert not (image.root / "usr/bin/compile").exists()
    assert installed(project) == {"widget": "1.0", "libwidget": "1:1.0+b1"}
    layer = image.layer("packages:apt")
    never = ("etc/apt", "etc/hosts", "usr/sbin", "tmp", "var/log/dpkg", "var/cache/apt/")
    assert not [name for name in layer if name.startswith(never)]
    if who != "as-is":
        assert layer["var/lib/widget"].uid == (0 if who == "single-uid" else 33)


@pytest.mark.parametrize("own", [False, True])
def test_build_packages_ship_for_a_rebuild(project, apt, own):
    wanted = "build_packages: {apt: [compiler]}"
    project.recipe(f"""
        packages: {{apt: [widget], apt_sources: "{apt.source}"}}
        hooks: [default]
        {"" if own else wanted}
        components:
          one:
            rebuild: true
            run: mkdir -p $PREFIX; compile >$PREFIX/result
            {wanted if own else ""}
    """)
    assert "compiler" in installed(project)
    said = project.run(
        "REBUILD_ONE=1 primusbuild hook run -- sh -c 'cat $CMAKE_PREFIX_PATH/result'"
    )
    assert said == "compiled"


def test_versions_stay_pinned_and_build_offline(project, apt, web):
    project.recipe(f"packages: {{apt: [widget], apt_sources: '{apt.source}'}}")
    digest = project.digest()
    apt.add("libwidget", "1:2.0")
    project.empty_cache()
    project.verb("fetch", "--locked")
    web.seen.clear()
    assert project.digest("--offline") == digest
    assert not web.seen
    project.edit("[widget]", "[widget, compiler]")
    assert installed(project)["libwidget"] == "1:1.0+b1"
    project.verb("lock", "--update", "packages")
    assert 'libwidget changed from "1:1.0+b1" to "1:2.0"' in project.plan()["packages:apt"]
    assert installed(project)["libwidget"] == "1:2.0"


def test_a_package_that_left_the_mirror_says_how_to_move_its_pin(project, apt, web):
    project.recipe(f"packages: {{apt: [widget], apt_sources: '{apt.source}'}}")
    project.verb("lock")
    del web.files["/apt/widget_1.0_all.deb"]
    project.fails("404.*--update packages")
    project.edit("[widget]", "[gadget]")
    project.fails("Unable to locate package gadget")


def test_the_packages_of_a_component_serve_it_and_what_needs_it(project, apt):
    project.recipe(f"""
        packages: {{apt_sources: "{apt.source}"}}
        components:
          one:
            packages: {{apt: [widget]}}
            build_packages: {{apt: [compiler]}}
            run: compile >/one
          above: {{needs: one, run: "test ! -e /usr/bin/compile; cp /usr/share/widget/version /v"}}
          beside: {{run: "test ! -e /usr/share/widget; touch /beside"}}
    """)
    assert project.build().read("/v") == "1.0"
    assert set(installed(project)) == {"widget", "libwidget"}


def test_remove_takes_a_package_out_of_the_image_and_its_status(project, apt):
    project.recipe(f"""
        packages: {{apt: [widget], apt_sources: "{apt.source}"}}
        build_packages: {{apt: [compiler]}}
        components: {{one: {{remove: {{apt: [widget]}}}}}}
    """)
    assert not (project.build().root / "usr/share/widget").exists()
    assert set(installed(project)) == {"libwidget"}


def test_unless_leaves_out_what_the_base_has(project, apt):
    project.recipe(f"""
        packages:
          apt_sources: "{apt.source}"
          apt: [{{name: widget, unless: /etc/passwd}}, {{name: compiler, unless: /opt/vendor}}]
    """)
    assert set(installed(project)) == {"compiler", "libwidget"}


def test_the_password_of_a_repository_is_never_stored(project, apt, web):
    web.login = ("ann", "apt-s3cret")
    source = apt.source.replace("//", "//ann:apt-s3cret@")
    project.recipe(f"packages: {{apt: [widget], apt_sources: '{source}'}}")
    assert project.build().read("/usr/share/widget/version") == "1.0"
    project.assert_nowhere("apt-s3cret")


def test_the_linker_cache_is_made_once_for_all_components(project, apt):
    library = "$(find /usr/lib -name 'libz.so.1.*')"
    copy = "mkdir /{0}; cp {1} /{0}; echo /{0} >/etc/ld.so.conf.d/{0}.conf; ldconfig"
    steps = [f'{name}: {{run: "{copy.format(name, library)}"}}' for name in "ab"]
    project.recipe(f"components: {{{', '.join(steps)}}}")
    image = project.build()
    assert "etc/ld.so.cache" not in image.layer("a")
    assert "etc/ld.so.cache" in image.layer("finish")
    assert project.run("ldconfig -p | grep -c '=> /[ab]/libz'") == "2"


def test_bash_fails_on_a_broken_pipeline(project, apt):
    project.component(run="false | cat")
    project.fails("exit status 1")


def test_a_base_without_apt_is_named_as_the_cause(project):
    project.recipe("packages: {apt: [cmake]}")
    project.fails("the base has no apt-get")


def test_an_install_script_cannot_change_a_package_in_the_cache(project, apt):
    apt.add("vandal", "1.0", postinst="for f in /primusbuild/packages/*; do echo x >>$f || :; done")
    project.recipe(f'packages: {{apt: [vandal], apt_sources: "{apt.source}"}}')
    project.digest()
    (pin,) = project.pins["packages"][0]["packages"]
    stored = (project.cache / "v1/blobs" / pin["sha256"]).read_bytes()
    assert stored == apt.server.files["/apt/vandal_1.0_all.deb"]
