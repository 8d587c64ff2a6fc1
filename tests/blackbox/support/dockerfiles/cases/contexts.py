"""Ignore files, and named contexts."""

from ..case import Case, refused


def ignoring(patterns, text="COPY . /c"):
    return Case(text, files={".dockerignore": patterns})


CASES = {
    "ignore-at-top-only": ignoring("*.txt\n# run.sh\n\n  .hidden  \r\nsub\n"),
    "ignore-at-any-depth": ignoring("**/*.txt\n**/empty\n!b.txt\n"),
    "ignore-cleaned": ignoring("\ufeff/a.txt\n./dir/sub/\ndir/../run.sh\n*/?.[a-m]d\n.\n"),
    "ignore-exceptions": ignoring("*\n!dir/sub/e.txt\n!*.txt\nb.txt\n! run.sh\n"),
    "ignore-wild-exception": ignoring("dir\n!**/e.txt\nDockerfile\n.dockerignore\n"),
    "ignore-below": ignoring("dir/**\n", "COPY dir /c\nRUN --mount=target=/m list a /m"),
    "ignore-and-wildcard": ignoring("a.txt\ndir/sub", "COPY *.txt /1/\nCOPY to-dir /2"),
    "ignored-source": refused("not found", "COPY a.txt /", files={".dockerignore": "a.txt"}),
    "ignore-bad-pattern": refused("pattern", "COPY . /c", files={".dockerignore": "[a"}),
    "ignore-of-file": Case(
        "COPY . /c",
        path="docker/gpu.Dockerfile",
        files={"docker/gpu.Dockerfile.dockerignore": "dir\n", ".dockerignore": "*.txt\n"},
    ),
    "file-outside": Case("COPY . /c", path="../Outside", files={".dockerignore": "dir\n"}),
    "changed-ignore-rebuilds": ignoring("a.txt").after(files={".dockerignore": "b.txt"}),
    "named-folder": Case(
        """
        COPY --from=extra . /1
        COPY --from=extra deep/y.txt /2
        RUN --mount=from=extra,target=/m list a /m
        """,
        "--build-context extra=extra",
        {"../extra/.dockerignore": "x.txt\n", ".dockerignore": "deep\n"},
    ),
    "folder-replaces-stage": Case(
        "FROM @base@ AS wheels\nRUN false\nFROM @base@\nCOPY --from=wheels / /w",
        "--build-context wheels=extra",
    ),
    "folder-as-base": Case("FROM extra\nCOPY a.txt /", "--build-context extra=extra"),
    "named-image": Case(
        "FROM vendor/gpu:7\nCOPY --from=tools /etc/group g\nRUN see a",
        "--build-context vendor/gpu:7=docker-image://@registry@/full"
        " --build-context tools=docker-image://@base@",
    ),
    "named-latest": Case(
        "FROM debian:latest\nRUN see a", "--build-context debian=docker-image://@registry@/onbuild"
    ),
    "named-layout": Case("FROM own\nRUN see a", "--build-context own=oci-layout://@layout@:latest"),
    "image-replaces-stage": Case(
        "FROM @base@ AS first\nRUN false\nFROM first\nRUN see a",
        "--build-context first=docker-image://@registry@/full",
    ),
}
