import json

import pytest


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("componets: {}", r'app.yaml:4:1: error: unknown key "componets"; did you mean "comp'),
        ("env: {A: 1}\nenv: {}", r'5:1: error: duplicate key "env"; it is first given on line 4'),
        ("gpu: {arch: [gfx942, gfx94x]}", r'4:22: error: unknown GPU arch "gfx94x"; did you mean'),
        ("env:\u00a0x\nuser: y", "no-break space"),
        ("```", "4:1: .*Markdown fence"),
        ("env:\n\tA: 1", r"5:1: .*indented with a tab"),
        ("env: {A: ${{ B }}}", r"needs quotes"),
        ("env: {A: '${{ B }}'}", r'4:10: error: unknown variable "B"'),
        ("env: {A: '${{ base.env.UNSET }}'}", r"the base does not set UNSET"),
        ("env: {A-B: 1}", r"cannot name a variable"),
        ("matrix: {A: [1]}", r'4:10: error: "A" is not declared under vars'),
        ("hooks: [defaults]", r"4:9: error: there is no defaults; .*did you mean default"),
        ("components: {a: {run: x, rebuild: true}}", r"4:14: .*add `hooks: .default.`"),
        ("components: {a: {build: meson}}", r"4:25: error: build is python, cmake, make or"),
        ("components: {a: {build: make, run: x}}", r"has both build and run"),
        ("components: {a: {run: x, options: y}}", r"has options, but no build"),
        ("components: {a: {run: x, memory_per_job: 4}}", r"a size such as 4G"),
        ("components: {a: {run: x, device_code: yes}}", r"device_code is required, optional"),
        ("components: {a: {run: x, test: {run: x, max_failed: 1}}}", r"name its files under junit"),
        (
            "components: {a: {run: x, test: {run: x, junit: r, max_failed: {gfx94x: 1}}}}",
            r"4:64: .*did you mean gfx942",
        ),
        ("components: {a: {run: x, needs: b}}", r'4:33: error: unknown component "b"'),
        (
            "components: {a: {run: x, needs: b}, b: {run: x, needs: c}, c: {run: x, after: a}}",
            r"cycle: a -> b -> c -> a",
        ),
        ("components: {files: {run: x}}", r"names a step of every image"),
        ("components: {a: {source: {path: .}}}", r"a builds nothing"),
        ("components: {a: {run: x, source: {path: gone}}}", r"there is no gone"),
        ("components: {a: {run: x, source: {path: ., ref: b}}}", r'"ref" belongs to a git source'),
        ("components: {a: {run: x, source: {path: ., to: ../b}}}", r"relative path without"),
        ("components: {a: {run: x, source: {bundled: core}}}", r"there is comm"),
        ("components: {a: {run: x, arch: gfx90a}}", r"narrows gpu.arch, which lacks gfx90a"),
        ("components: {a: {run: x, keep_at: /tmp/a}}", r"/tmp cannot keep a source"),
        ("files: [{from: app.yaml, to: etc}]", r"must be an absolute path"),
        ("packages: {apt: [a b]}", r"is not one package"),
        ("packages: {pip: [a>1,<2]}", r"needs quotes"),
        ("extends: app.yaml", r"extends goes in a cycle"),
        ("---\nname: two", r"a second YAML document"),
        ("labels: " + "[" * 100, r"deeper than the limit"),
    ],
)
def test_a_fault_is_given_its_place_and_cure(project, body, message):
    project.recipe(body)
    project.refuses(message)
    assert project.stderr.startswith("app.yaml:")
    assert not (project.dir / "app.oci").exists()


def test_another_format_is_refused(project):
    project.write("app.yaml", "recipe: 2\nbase: scratch\n")
    project.refuses("1:9: .*needs a newer primusbuild")


def test_aliases_cannot_blow_up(project):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    project.recipe("\n".join(["a0: &a0 [x]", *levels]))
    project.refuses("aliases expand this past the limit")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("\n\n---\n" + text.rstrip()).encode(),
        lambda text: text.replace("[gfx942, gfx950]", "GFX942; gfx950").encode(),
    ],
    ids=["crlf", "bom", "utf-16", "blank-lines", "separators"],
)
def test_a_recipe_means_the_same_however_it_is_saved(project, save):
    path = project.recipe("""
        gpu: {arch: [gfx942, gfx950]}
        components:
          one:
            run: |
              echo "$GPU_TARGETS" >/archs
              echo café >/word
    """)
    clean = project.digest()
    path.write_bytes(save(path.read_text()))
    assert project.digest() == clean


def test_runtime_settings_reach_the_config_and_no_step(project):
    project.recipe("""
        vars: {TEAM: a, TITLE: "team ${{ TEAM }}"}
        components:
          one: {run: 'echo "${RUNTIME-unset}" >/seen'}
        env: {RUNTIME: "0.10", PATH: "/opt/bin:${{ base.env.PATH }}"}
        labels: {title: "${{ TITLE }}"}
        entrypoint: [env, --]
        cmd: echo "$FROM"
        workdir: /work
        user: ann
    """)
    image = project.build("--set", "TEAM=${{ b }}")
    assert image.read("/seen") == "unset\n"
    assert image.env == {"PATH": "/opt/bin:/bin", "FROM": "base", "RUNTIME": "0.10"}
    assert image.settings["Labels"]["title"] == "team ${{ b }}"
    assert image.settings["Entrypoint"] == ["env", "--"]
    assert image.settings["Cmd"] == ["/bin/sh", "-c", 'echo "$FROM"']
    assert (image.settings["WorkingDir"], image.settings["User"]) == ("/work", "ann")


def test_the_quote_filter_keeps_text_as_text(project):
    project.recipe("""
        vars: {TEXT: ""}
        components:
          one: {run: "printf %s ${{ TEXT | quote }} >${{ prefix }}/text"}
    """)
    text = "it's $(reboot) `x` \\"
    assert project.build("--set", f"TEXT={text}").read("/usr/local/text") == text


def test_each_tool_gets_the_archs_in_its_own_spelling(project):
    project.recipe("""
        gpu: {arch: "gfx942, gfx950; 8.0 sm_90a+PTX pvc"}
        components:
          all:
            env: {OWN: "${{ arch.rocm | comma }} ${{ arch.sm | space }}"}
            run: env >/all
          narrow: {arch: gfx950, run: env >/narrow}
    """)
    image = project.build()
    assert set(image.read("/all").splitlines()) >= {
        "PYTORCH_ROCM_ARCH=gfx942;gfx950",
        "HCC_AMDGPU_TARGET=gfx942,gfx950",
        "TORCH_CUDA_ARCH_LIST=8.0;9.0a+PTX",
        "CUDAARCHS=80-real;90a",
        "TORCH_XPU_ARCH_LIST=pvc",
        "OWN=gfx942,gfx950 sm_80 sm_90a",
    }
    assert "GPU_TARGETS=gfx950\n" in image.read("/narrow")
    assert "CUDA" not in image.read("/narrow")
    record = json.loads(image.settings["Labels"]["primusbuild.record"])
    assert record["components"][1] == {"name": "narrow", "arch": ["gfx950"], "narrowed": True}
    assert "GPU_ARCHS=gfx90a;gfx950\n" in project.build("--arch", "gfx90a,gfx950").read("/all")


def test_extends_merges_maps_replaces_lists_and_deletes_nulls(project):
    project.write("site/note", "from the parent's folder")
    project.write(
        "site/parent.yaml",
        f"""{{recipe: 1, base: "{project.base}", env: {{A: 1, B: 2}}, cmd: [a, b],
        files: [{{from: note, to: /note}}], components: {{gone: {{run: "false"}}}}}}""",
    )
    project.write(
        "app.yaml",
        "extends: site/parent.yaml\nenv: {B: null, C: 3}\ncmd: [c]\ncomponents: {gone: null}",
    )
    image = project.build()
    assert [image.env.get(name) for name in "ABC"] == ["1", None, "3"]
    assert image.settings["Cmd"] == ["c"]
    assert image.read("/note") == "from the parent's folder"
