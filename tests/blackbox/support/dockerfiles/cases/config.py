"""The instructions that set the image's config, with WORKDIR and USER."""

from ..case import Case, refused

CASES = {
    "everything-inherited": Case("FROM @registry@/full\nRUN see a"),
    "everything-replaced": Case("""
        FROM @registry@/full
        ENV A=3
        LABEL replaced=2 new=2
        EXPOSE 81
        VOLUME /more
        STOPSIGNAL 9
        HEALTHCHECK --timeout=1s CMD ["probe"]
        USER root
        WORKDIR below
        CMD own
    """),
    "labels": Case(
        r"""
        LABEL a=1 "b c"="d e" f='g' empty="" multi="x\
        y" newline="a\nb"
        LABEL old style value
        MAINTAINER  Some "One" <one@example.invalid> $INHERITED
        """,
        "--label a=flag --label bare --label 'x=$INHERITED y'",
    ),
    "entrypoint-clears-inherited-cmd": Case('ENTRYPOINT ["e"]'),
    "entrypoint-keeps-own-cmd": Case('CMD ["x"]\nCMD c  "d"\nENTRYPOINT e  f'),
    "entrypoint-clears-cmd-of-stage": Case("FROM @base@ AS a\nCMD c\nFROM a\nENTRYPOINT e"),
    "emptied": Case("FROM @registry@/full\nENTRYPOINT []\nCMD []\nHEALTHCHECK NONE"),
    "blank-commands": Case('ENTRYPOINT [""]\nCMD'),
    "shell": Case("""
        CMD before
        SHELL ["/bin/env", "BY=own", "/bin/sh", "-o", "pipefail", "-c"]
        RUN see a; false | true || echo pipefail >/out/b
        RUN ["see", "c"]
        ENTRYPOINT after
        HEALTHCHECK CMD probe
    """),
    "expose": Case("EXPOSE 80 53/udp 90/TCP 7000-7002 9/sctp\nEXPOSE 80/tcp 8080:81"),
    "volumes": Case("""
        VOLUME /a b/ /opt/old
        VOLUME ["/c d", "/e/"]
        RUN echo kept >/opt/old/new; test ! -e /a
    """),
    "healthcheck": Case("""
        HEALTHCHECK --retries=9 CMD first
        HEALTHCHECK --interval=1m30s --timeout=1.5s --start-period=500ms --start-interval=2s \\
            --retries=4 cmd curl -f  localhost || exit 1
    """),
    "workdir": Case("""
        WORKDIR a
        WORKDIR b/../c/
        RUN see a
        WORKDIR "/with space"
        WORKDIR /unquoted space
        WORKDIR /../x//y/.
        WORKDIR /z/
    """),
    "workdir-owner": Case("""
        USER ann
        WORKDIR /new/deep
        WORKDIR /opt/old
        USER bob
        WORKDIR /opt/bob
        USER 5:6
        WORKDIR /srv/five
        USER 1001
        WORKDIR /by-id
        USER ann:video
        WORKDIR /video
    """),
    "workdir-through-symlinks": Case("""
        WORKDIR /lib/x
        RUN see a
        WORKDIR /opt/rocm
        WORKDIR ../up
        WORKDIR /opt/nowhere/y
        COPY a.txt .
    """),
    "workdir-removed": Case("USER ann\nWORKDIR /out/w\nRUN rmdir /out/w\nRUN see a"),
    "user-names": Case("""
        RUN see root
        USER ann
        RUN see ann
        USER bob
        RUN see bob
        USER ann:staff
        RUN see ann-staff
        USER nobody
        RUN see nobody
    """),
    "user-ids": Case("""
        USER 1000
        RUN see known
        USER 4242
        RUN see unknown
        USER 1000:77
        RUN see both
        USER 4242:video
        RUN see mixed
    """),
    "user-made-by-run": Case("""
        RUN echo new:x:7:8::/new:/bin/sh >>/etc/passwd && echo more:x:9:new,root >>/etc/group
        RUN see root
        USER new
        RUN see a
        COPY --chown=new:more a.txt /chowned
        COPY a.txt /plain
        ENV HOME=/elsewhere
        RUN see b
    """),
    "unknown-user-unused": Case("USER ghost\nCOPY a.txt /"),
    "unknown-user": refused("unable to find user", "USER ghost\nRUN true"),
    "unknown-group": refused("unable to find group", "USER ann:ghosts\nRUN true"),
    "user-lacks-rights": refused("exit code: 1", "USER ann\nRUN touch /etc/x"),
    "workdir-is-a-file": refused("not a directory", "WORKDIR /etc/passwd"),
    "shell-not-json": refused("JSON form", "SHELL /bin/sh -c"),
    "bad-port": refused("(?i)invalid containerPort", "EXPOSE http"),
    "bad-signal": refused("(?i)invalid signal", "STOPSIGNAL SIGNOPE"),
    "bad-interval": refused("missing unit", "HEALTHCHECK --interval=5 CMD true"),
    "blank-volume": refused("empty string", 'VOLUME [""]'),
}
