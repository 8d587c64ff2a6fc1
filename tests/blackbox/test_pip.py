import pytest
from support.packages import PythonIndex, sdist, wheel


@pytest.fixture
def index(project, debian, web):
    index = PythonIndex(web)
    index.add(*wheel("gear", "1.0"))
    index.add(*wheel("widget", "1.0", ["gear"]))
    project.base = debian
    project.env["PIP_INDEX_URL"] = index.url
    return index


def version(project, name):
    return project.run(f"python3 -c 'import {name}; print({name}.version)'")


def test_wheels_are_pinned_by_hash_and_give_the_same_bytes_offline(project, index, web):
    project.recipe("packages: {pip: [widget]}")
    image = project.build()
    assert {one["name"] for one in project.pins["packages"][0]["packages"]} == {"widget", "gear"}
    (bytecode,) = image.root.rglob("gear.*.pyc")
    assert bytecode.read_bytes()[4] & 1, "not hash-based"
    index.add(*wheel("gear", "2.0"))
    project.empty_cache()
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
