"""Stages, --target and ONBUILD."""

from ..case import Case, refused

THREE = """
    FROM @base@ AS first
    RUN echo 1 >/one
    FROM first AS Second
    RUN echo 2 >/two
    FROM @base@ AS third
    RUN false
"""

CASES = {
    "target": Case(THREE, "--target second"),
    "target-in-capitals": Case(THREE, "--target FIRST"),
    "unknown-target": refused("could not be found", THREE, "--target fourth"),
    "unused-are-skipped": Case("""
        FROM @registry@/absent AS no-base
        FROM @base@ AS fails
        COPY missing /
        RUN false
        FROM @base@
    """),
    "unused-are-parsed": refused("unknown flag", "FROM scratch\nCOPY --x a b\nFROM @base@"),
    "by-index-name-and-image": Case("""
        FROM @base@
        RUN echo 0 >/f
        FROM @base@ AS Named
        RUN echo 1 >/f
        FROM scratch
        COPY --from=0 /f /zero
        COPY --from=NAMED f one
        COPY --from=1 /f /again
        COPY --from=@registry@/onbuild:latest /etc/group /
    """),
    "diamond": Case("""
        FROM @base@ AS common
        WORKDIR /w
        RUN echo common >f
        FROM common AS left
        RUN echo left >>f
        FROM common AS right
        RUN echo right >>f
        FROM common
        COPY --from=left /w/f left
        COPY --from=right w/f right
    """),
    "inherits-config": Case("""
        FROM @base@ AS parent
        MAINTAINER Someone
        ENV A=1
        LABEL a=1
        EXPOSE 1
        VOLUME /v
        WORKDIR /w
        USER ann
        SHELL ["/bin/env", "S=1", "sh", "-c"]
        HEALTHCHECK CMD true
        CMD ["parent"]
        FROM parent AS sibling
        # BuildKit would leak a LABEL or an EXPOSE from here into the other stages.
        ENV A=2
        FROM parent
        COPY --from=sibling /etc/group .
        RUN see a
    """),
    "chosen-by-arg": Case(
        """
        ARG KIND=cuda
        FROM @base@ AS on-cuda
        RUN false
        FROM @base@ AS on-rocm
        ENV GPU=rocm
        FROM on-${KIND} AS final
        """,
        "--build-arg KIND=rocm",
    ),
    "repeated-name": Case("""
        FROM @base@ AS a
        RUN echo 1 >/f
        FROM a AS a
        RUN echo 2 >>/f
        FROM scratch
        COPY --from=a /f /
    """),
    "copy-from-later": refused(
        "needs to be defined before",
        "FROM scratch AS a\nCOPY --from=b /etc/group /\nFROM @base@ AS b",
        "--target a",
    ),
    "empty-scratch": Case("FROM scratch\nLABEL a=1"),
    "scratch-with-run": Case(
        """
        FROM scratch
        COPY --from=@base@ /usr/bin/busybox /bin/sh
        RUN env | sort >/env; id -u >/id
        """,
        # Whether these mount points stay is an accident of the runtime.
        unstable="/(dev|proc|sys)$",
    ),
    "platform": Case("""
        FROM --platform=$BUILDPLATFORM @base@ AS native
        FROM --platform=linux/arm64 scratch
        COPY --from=native /etc/group /
    """),
    "local-output": Case(
        """
        FROM @base@ AS maker
        RUN mkdir -m 750 /w && cd /w && echo 1 >f && chown ann f && chmod 640 f && ln -s f l
        FROM scratch
        COPY --from=maker /w /wheels
        """,
        local=True,
    ),
    "absent-base": refused("not found", "FROM @registry@/absent"),
    "blank-base": refused("should not be blank", "ARG B\nFROM $B"),
    "bad-name": refused("invalid name", "FROM scratch AS 1st"),
    "two-words": refused("either one or three", "FROM scratch name"),
    "copy-from-itself": refused("circular|itself", "FROM @base@ AS a\nCOPY --from=a /etc /e"),
    "index-out-of-range": refused("invalid stage index", "COPY --from=3 /etc /e"),
    "variable-in-from-flag": refused(
        "variable expansion is not supported",
        "FROM @base@ AS a\nFROM scratch\nARG S=a\nCOPY --from=$S /etc /e",
    ),
    "onbuild-recorded": Case("""
        ONBUILD   run  echo   $A
        onbuild COPY --chown=1 ["a b", "/c"]
        ONBUILD ENV A=1 \\
            B=2
    """),
    "onbuild-of-base": Case("FROM @registry@/onbuild\nRUN see own", "--build-arg V=7"),
    "onbuild-of-stage": Case("""
        FROM @base@ AS parent
        ONBUILD RUN echo fired >>/out/a
        ONBUILD COPY <<EOF /here
        document
        EOF
        ONBUILD USER ann
        FROM parent AS child
        FROM child
        ONBUILD LABEL next=1
    """),
    "onbuild-needs-stage": Case("""
        FROM @base@ AS maker
        RUN echo made >/made
        FROM @registry@/onbuild-from
    """),
    "onbuild-onbuild": refused("Chaining ONBUILD", "ONBUILD ONBUILD RUN true"),
    "onbuild-maintainer": refused("isn't allowed", "ONBUILD MAINTAINER me"),
}
