import pytest
from support.packages import PythonIndex, pinned, sdist, setup_py, version, wheel
from support.shell import SYSTEM_PATH


def test_wheels_are_pinned_by_hash_and_give_the_same_bytes_offline(project, index, web):
    project.recipe("packages: {pip: [widget]}")
    image = project.build()
    assert {one["name"] for one in project.pins["packages"][0]["packages"]} == {"widget", "gear"}
    (bytecode,) = image.root.rglob("gear.*.pyc")
    assert bytecode.read_bytes()[4] & 1, "not hash-based"
    index.add(*wheel("gear", "2.0"))
    project.use_cache(project.top / "fresh")
    project.verb("fetch")
    web.seen.clear()
    assert project.digest("--offline") == image.digest
    assert not web.seen
    project.verb("lock", "--update", "packages")
    assert version(project, "gear") == "2.0"


def test_build_packages_serve_only_the_build_and_may_be_source(project, index):
    index.add(*sdist("tool", "1.0"))
    project.recipe("""
        build_packages: {pip: [tool]}
        components: {one: {run: "python3 -c 'import tool; print(tool.built)' >/result"}}
    """)
    image = project.build()
    assert image.read("/result") == "True\n"
    assert not list(image.root.glob("usr/local/lib/*/*/tool*"))


def test_a_new_pip_check_error_fails_the_build(project, index):
    name = project.write(*wheel("needy", "1.0", ["gear"])).name
    project.component(source={"path": name}, run="python3 -m pip install --no-deps *.whl")
    project.fails("needy 1.0 requires gear, which is not installed")
    project.edit("components:", "pip_check: [widget]\ncomponents:")
    project.fails("needy 1.0 requires gear.*pip_check")
    project.edit("[widget]", "[Needy]")
    project.digest()
    assert "requires gear" not in project.stderr
    project.edit("[Needy]", "warn")
    project.digest()
    assert "warning: needy 1.0 requires gear" in project.stderr and not project.built
    project.edit("warn", "fail")
    project.edit('"run"', '"packages": {"pip": ["gear"]}, "run"')
    assert version(project, "needy") == "1.0"


def test_a_doubled_distribution_fails_the_build_until_one_is_removed(project, index):
    name = project.write(*wheel("gear", "3.0")).name
    project.recipe(f"""
        packages: {{pip: [gear]}}
        components:
          one:
            source: {{path: {name}}}
            run: python3 -m zipfile -e *.whl /usr/lib/python3/dist-packages
    """)
    project.fails("gear is installed more than once")
    project.edit("    run:", "    remove: {pip: [gear]}\n    run:")
    assert version(project, "gear") == "3.0"


def test_a_private_index_without_dependencies(project, index, web):
    web.login = ("ann", "pip-s3cret")
    url = index.url.replace("//", "//ann:pip-s3cret@")
    project.recipe(f"packages: {{pip: [widget], pip_index: '{url}', pip_no_deps: true}}")
    assert not list(project.build().root.rglob("gear.py"))
    project.assert_nowhere("pip-s3cret")


def test_no_component_builds_against_a_version_that_another_replaces(project, index):
    index.add(*wheel("gear", "2.0"))
    project.recipe("""
        packages: {pip: [gear==1.0]}
        components: {a: {run: touch /a}, b: {packages: {pip: [gear==2.0]}}}
    """)
    project.fails("a: error: this would build with gear 1.0, and the image ships 2.0")
    project.edit("run:", "needs: b, run:")
    assert version(project, "gear") == "2.0"


def test_a_component_may_not_delete_packages_that_it_does_not_see(project, index):
    index.add(*wheel("gear", "2.0"))
    project.recipe("""
        packages: {pip: [gear==1.0]}
        components:
          a: {remove: {pip: [gear]}, build_packages: {pip: [gear==1.0]}}
          b: {needs: a, packages: {pip: [gear==2.0]}}
    """)
    project.fails("a deletes /usr.*, which comes with the packages of b")


def hide_uv(project):
    project.env["PATH"] = ":".join(one for one in SYSTEM_PATH.split(":") if "local" not in one)


@pytest.mark.parametrize("has_uv", [True, False])
def test_one_pin_moves_and_lock_says_which(project, index, has_uv):
    if not has_uv:
        hide_uv(project)
    project.recipe("packages: {pip: [widget]}")
    project.verb("lock")
    index.add(*wheel("gear", "2.0"))
    index.add(*wheel("widget", "2.0", ["gear"]))
    project.verb("lock", "--update", "Gear")
    assert pinned(project) == {"gear": "2.0", "widget": "1.0"}
    assert "packages:pip: gear 1.0 -> 2.0" in project.stderr and "widget" not in project.stderr
    project.fails("did you mean widget", "--update", "widgit", verb="lock", code=2)


def test_pins_install_without_uv_and_what_needs_it_says_so(project, index):
    project.recipe(f"packages: {{pip: [widget], pip_extra_index: '{index.url}'}}")
    path = project.env["PATH"]
    hide_uv(project)
    project.fails("order of trust.*install uv", verb="lock")
    project.env["PATH"] = path
    project.verb("lock")
    hide_uv(project)
    assert version(project, "gear") == "1.0"


def test_a_package_comes_from_the_first_index_that_has_it(project, index, new_server):
    first, second = PythonIndex(new_server()), PythonIndex(new_server())
    url = first.add(*wheel("gear", "0.5+rocm6.4"))
    second.add(*wheel("gear", "9.0"))
    second.add(*wheel("bolt", "1.0"))
    first.server.login = ("ann", "pip-s3cret")
    indexes = [first.url.replace("//", "//ann:pip-s3cret@"), "", second.url]
    project.recipe(f"packages: {{pip: [widget, bolt], pip_extra_index: {indexes}}}")
    assert version(project, "gear") == "0.5+rocm6.4"
    (pin,) = project.pins["packages"]
    assert pin["for"]["extra_index"] == [first.url, second.url]
    assert url.replace("+", "%2B") in [one["url"].replace("+", "%2B") for one in pin["packages"]]
    project.assert_nowhere("pip-s3cret")
    project.edit("packages:", "components: {a: {packages: {pip: [bolt]}}}\npackages:")
    project.edit(", bolt]", "]")
    project.verb("lock")
    assert pinned(project, "a") == {"bolt": "1.0"}
    project.edit("[widget]", "[gear>=1]")
    project.fails("from the first index that has it", verb="lock")


def test_a_local_version_in_the_name_of_the_file_alone(project, index):
    url = index.add("fast-2.8+cu12cxx11abiTRUE-py3-none-any.whl", wheel("fast", "2.8", ["gear"])[1])
    project.recipe(f"packages: {{pip: ['fast @ {url}']}}")
    assert project.run("python3 -m pip freeze --local | grep -e fast -e gear").split() == [
        "fast==2.8",
        "gear==1.0",
    ]


def test_a_package_of_the_system_serves_until_a_newer_one_is_asked_for(project, index):
    index.add(*wheel("wheel", "99.0"))
    index.add(*wheel("rim", "1.0", ["wheel"]))
    project.recipe("packages: {pip: [rim]}")
    project.verb("lock")
    assert pinned(project) == {"rim": "1.0"}
    project.edit("[rim]", "[rim, wheel>=99]")
    assert version(project, "wheel") == "99.0"
    project.run("test -f /usr/lib/python3/dist-packages/wheel/__init__.py")


@pytest.mark.parametrize("has_uv", [True, False])
def test_a_vendor_build_stays_unless_the_recipe_names_it(project, index, has_uv):
    if not has_uv:
        hide_uv(project)
    project.write(*wheel("torch", "2.8.0+rocm6.4", ["gear>=7"] * has_uv))
    project.recipe(
        "packages: {pip_requirements: torch-2.8.0+rocm6.4-py3-none-any.whl, pip_no_deps: true}"
    )
    project.verb("image", "--output", "oci:vendor.oci")
    index.add(*wheel("torch", "2.9.0"))
    index.add(*wheel("addon", "1.0", ["torch>=2.8"]))
    index.add(*wheel("addon", "2.0", ["torch>=2.9"]))
    project.recipe("packages: {pip: [addon]}", base="oci:vendor.oci")
    project.verb("lock")
    assert pinned(project) == {"addon": "1.0"}
    project.edit("[addon]", "[addon>=2]")
    project.fails(r"vendor build torch 2.8.0\+rocm6.4 is never replaced")
    project.edit("[addon>=2]", "[addon>=2, torch>=2.9]")
    assert version(project, "torch") == "2.9.0"
    assert "torch 2.9.0 replaces the vendor build 2.8.0+rocm6.4" in project.stderr


def test_a_source_distribution_is_built_after_what_its_setup_imports(project, index):
    index.add(*wheel("bolt", "1.0"))
    index.add(*sdist("alpha", "1.0", "import widget, omega", requires=["bolt"]))
    index.add(*sdist("omega", "1.0", "import gear"))
    project.recipe("packages: {pip: [alpha, omega, widget]}")
    project.run("python3 -c 'import alpha, omega, bolt'")
    project.edit("omega, ", "")
    project.fails("alpha 1.0 has no wheel.*it imports omega without asking for it", verb="lock")


def test_the_tools_of_a_source_distribution_are_pinned_and_do_not_ship(project, index, web):
    index.add(*wheel("lathe", "1.0", ["gear"]))
    settings = {"pyproject.toml": "[build-system]\nrequires = ['setuptools', 'lathe']\n"}
    first = "import lathe; open('part.py', 'w').write(f'version = {lathe.version!r}')"
    index.add(*sdist("part", "3.0", first, files=settings))
    project.recipe("packages: {pip: [part]}")
    project.verb("lock")
    index.add(*wheel("lathe", "2.0"))
    project.use_cache(project.top / "fresh")
    project.verb("fetch")
    web.seen.clear()
    assert version(project, "part") == "1.0" and not web.seen
    assert project.run("find /usr -name 'lathe*' -o -name 'gear*'") == ""


@pytest.mark.parametrize(
    "command", ["python3 -m pip install --no-build-isolation -e .", "python3 setup.py develop"]
)
def test_an_editable_install_must_keep_its_source(project, index, command):
    source = project.source({"setup.py": setup_py("demo", "1"), "demo.py": "version = 'kept'"})
    project.component(source=source, run=command)
    project.fails("an editable install points to /primusbuild/build/one.*keep_at")
    project.component(source=source, run=command, keep_at="/opt/demo")
    assert version(project, "demo") == "kept"


def test_an_entry_is_left_out_by_a_module_or_a_variable(project, index):
    index.add(*wheel("bolt", "1.0"))
    project.recipe("""
        vars: {KIND: plain}
        packages:
          pip:
            - {name: widget, unless: "python:pip"}
            - {name: gear, unless: "python:gear"}
            - {name: bolt, when: {KIND: strong}}
    """)
    project.verb("lock")
    assert pinned(project) == {"gear": "1.0"}
    project.verb("lock", "--set", "KIND=strong")
    assert pinned(project) == {"gear": "1.0", "bolt": "1.0"}
