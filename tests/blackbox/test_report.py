import hashlib
import json

from support.gpus import add_nvidia_gpu
from support.image import Image
from support.reports import read_page

PATCH = "--- a/file\n+++ b/file\n@@ -1 +1 @@\n-old\n+new\n"
FLAGS = [word for form in ["md", "json", "html"] for word in ["--report", f"out/r.{form}"]]


def reports(project):
    md, data, page = (project.dir / path for path in FLAGS[1::2])
    return read_page(md), json.loads(data.read_text()), read_page(page)


def test_a_report_has_what_was_built_and_where(project, git, code):
    add_nvidia_gpu(project)
    repo = git.create()
    commit = repo.commit({"file": "old\n"})
    project.write("fix.patch", PATCH)
    project.write("ep.o", code.hip("gfx942").read_bytes())
    case = "<testcase classname='ops' name='a|b[*c*]'><failure/></testcase>"
    project.component(
        "gfx942",
        source=[{"git": repo.url}, {"path": "ep.o"}],
        patches=["fix.patch"],
        run="cp ep.o /",
        test={"run": f'echo "<testsuite>{case}</testsuite>" >r', "junit": "r", "max_failed": 1},
    )
    digest, checksum = project.digest(*FLAGS), hashlib.sha256(PATCH.encode()).hexdigest()
    md, data, page = reports(project)
    for shown in [md.sections, page.sections]:
        summary = dict(shown["Summary"])
        assert (summary["Result"], summary["Digest"]) == ("passed", digest)
        assert summary["GPU 0"] == "Tesla V100, sm_70, driver 580.1"
        assert ["one", repo.url, "", commit] in shown["Pins"]
        assert shown["Patches"][1:] == [["one", "fix.patch", checksum]]
        assert shown["Device code: one"][1:] == [["/ep.o", "yes", "gfx942"]]
        assert shown["Failed tests: one:test"][1:] == [["ops", "a|b[*c*]"]]
    assert (data["result"], data["digest"]) == ("passed", digest)
    assert data["components"][0]["sources"] == [{"commit": commit}]
    assert data["components"][0]["patches"] == [{"file": "fix.patch", "sha256": checksum}]
    assert data["steps"][-1]["tests"]["failures"] == {"ops": ["a|b[*c*]"]}
    sizes = [layer["size"] for layer in Image(project.dir / "app.oci").manifest["layers"]]
    assert [layer["bytes"] for layer in data["layers"]] == sizes
    assert [row[0] for row in page.sections["Sizes"][1:3]] == ["base", "one"]
    assert page.bars["Sizes"] == [round(100 * size / max(sizes), 2) for size in sizes]
    assert len(page.bars["Steps"]) == 4
    assert not any({"src", "href"} & attributes.keys() for _, attributes in page.tags)


def test_a_failure_is_reported_with_its_log_as_text_and_without_secrets(project):
    project.env["HUB_TOKEN"] = "from-the-host"
    project.recipe(r"""
        vars: {GIVEN: none}
        components:
          one:
            env: {PASSWORD: in-the-recipe, API_KEY: "${{ GIVEN }}"}
            run: |
              echo $API_KEY $PASSWORD from-the-host http://me:in-a-url@host MY_SECRET=assigned
              printf '<script>x</script>\n```\ncaf\303\251 \377\n'; false
    """)
    project.digest("--set", "GIVEN=from-the-flag", *FLAGS, code=1)
    md, data, page = reports(project)
    tail = "*** *** *** http://host MY_SECRET=***\n<script>x</script>\n```\ncafé "
    assert (data["result"], data["steps"][1]["log_tail"]) == ("failed", tail)
    for shown in [md, page]:
        assert shown.sections["End of the log: one"] == [tail]
        assert "script" not in dict(shown.tags)
    assert not any("from-the" in (project.dir / path).read_text() for path in FLAGS[1::2])


def test_a_wrong_recipe_is_reported_and_a_wrong_name_is_refused_first(project):
    project.recipe("componets: {}")
    project.refuses("unknown key", *FLAGS)
    assert "did you mean" in reports(project)[1]["error"]
    project.component(run="touch /x")
    project.refuses("--report takes a file that ends in", "--report", "r.txt")
