import html.parser
import json

from support.gpus import add_nvidia_gpu

PATCH = "--- a/file\n+++ b/file\n@@ -1 +1 @@\n-old\n+new\n"
FLAGS = [word for form in ["md", "json", "html"] for word in ["--report", f"out/r.{form}"]]


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data + "\n"


def reports(project):
    md, data, page = ((project.dir / path).read_text() for path in FLAGS[1::2])
    return md, json.loads(data), Page(page)


def test_a_report_has_what_was_built_and_where(project, git, code):
    add_nvidia_gpu(project)
    repo = git.create()
    commit = repo.commit({"file": "old\n"})
    project.write("fix.patch", PATCH)
    project.write("ep.o", code.hip("gfx942").read_bytes())
    case = "<testcase classname='ops' name='a|b'><failure/></testcase>"
    project.component(
        "gfx942",
        source=[{"git": repo.url}, {"path": "ep.o"}],
        patches=["fix.patch"],
        run="cp ep.o /",
        test={"run": f'echo "<testsuite>{case}</testsuite>" >r', "junit": "r", "max_failed": 1},
    )
    digest = project.digest(*FLAGS)
    md, data, page = reports(project)
    for text in [md, json.dumps(data), page.text]:
        for fact in ["passed", digest, commit, "fix.patch", "/ep.o", "Tesla V100", "580.1", "ops"]:
            assert fact in text
    assert "| /ep.o | yes | gfx942 |" in md
    assert "| ops | a\\|b |" in md
    assert data["steps"][-1]["tests"]["failures"] == {"ops": ["a|b"]}
    bars = sum("bar" in attributes.get("class", "") for _, attributes in page.tags)
    assert bars == 4 + len(data["layers"]) and data["layers"][1]["name"] == "one"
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
    assert f"``````text\n{tail}\n``````" in md
    assert tail in page.text
    assert "script" not in dict(page.tags)
    assert "from-the" not in md + json.dumps(data) + page.text


def test_a_wrong_recipe_is_reported_and_a_wrong_name_is_refused_first(project):
    project.recipe("componets: {}")
    project.refuses("unknown key", *FLAGS)
    assert "did you mean" in reports(project)[1]["error"]
    project.component(run="touch /x")
    project.refuses("--report takes a file that ends in", "--report", "r.txt")
