"""Directives, lines, quotes and here-documents."""

from ..case import Case, refused

CASES = {
    "continuations": Case(r"""
        # A comment comes first.
          from @base@ as Only
        RuN echo one \
            # A comment inside is dropped.
            two \

            three# stays >/out/a
        ENV A=x\
        y B="p \
          q"
        LABEL hash=a#b
    """),
    "space-after-backslash": Case("RUN echo a \\ \t\n b >/out/a\nENV\tA=1\t\tB=2  \nCMD a \\"),
    "crlf-and-bom": Case("\ufeffFROM @base@\r\nENV A=1 \\\r\n B=2\r\nRUN see a\r\n"),
    "escape-directive": Case(r"""
        #  EsCaPe = `
        FROM @base@
        ENV A=c:\dir B=`$A `
            C="x`"y"
        RUN echo 'a\b' `
            c >/out/a
    """),
    "late-directive-is-a-comment": Case(r"""
        # unknown=1
        # escape=`
        FROM @base@
        ENV A=`b \
            C=d
    """),
    "check-directive": Case("# check=skip=all\nFROM @base@ as a\nCMD a"),
    "json-or-shell": Case(r"""
        RUN ["sh", "-c", "echo \"$0\" \u00e9 >/out/a", "$INHERITED"]
        RUN [ -d /out ] && echo bracket >/out/b
        RUN   [ "touch" , "/out/c d" ]
        CMD ['single', 'quotes']
        ENTRYPOINT ["trailing", "comma",]
    """),
    "quoted-flags": Case(r"""
        COPY --chown="ann:staff" --chmod='640' a.txt /q
        COPY -- a.txt /dashes
        COPY --link=false a.txt /lib/
        RUN --mount=type=bind,"source=dir",target="/m" list a /m
    """),
    "heredoc-script": Case("""
        ENV A=1
        RUN <<EOF
        # This comment stays.
        B=2

        false
        echo $A $B \\
          more >/out/a
        EOF
    """),
    "heredoc-shebang": Case("""
        USER ann
        RUN <<EOF
        #!/bin/awk -f
        BEGIN { print "awk" >"/out/a" }
        EOF
        RUN <<"SCRIPT"
        #!/bin/sh
        echo $0 $(stat -c '%a %u' $0) >/out/b
        SCRIPT
    """),
    "heredoc-stdin": Case("""
        ENV A=1
        RUN cat <<ONE >/out/a && cat <<'TWO' >/out/b && cat 3<<-THREE <&3 >/out/c
        $A
        ONE
        $A
        TWO
        \ttabbed $A
        \tTHREE
        RUN sh <<EOF
        echo piped >/out/d
        EOF
    """),
    "heredoc-lookalikes": Case("""
        RUN echo "<<EOF" '<<X' $((1<<2)) >/out/a
        RUN ["sh", "-c", "echo '<<EOF' >/out/b"]
        LABEL a=<<EOF
    """),
    "heredoc-copy": Case(r"""
        ARG V=value
        COPY <<EOF /expanded
        $V ${V}s \$V "$V" '$V' $UNSET. ${UNSET:-default} a\b c\\d \
        next
        EOF
        COPY <<"EOF" /literal
        $V \$V
        EOF
        COPY --chmod=750 --chown=ann <<one.txt <<two.txt a.txt /many/
        1
        one.txt
        two.txt
        ADD <<named /opt
        into a folder
        named
    """),
    "heredoc-copy-tabs": Case("WORKDIR /w\nCOPY <<-EOF t\n\t\tone\n \ttwo\n\tEOF\n"),
    "heredoc-shell": Case("""
        SHELL ["/bin/sh", "-ec"]
        RUN <<-EOF
        \techo $- >/out/a
        \tEOF
        ONBUILD RUN <<EOF
        echo later
        EOF
    """),
    "heredoc-last-status": refused("exit code: 1", "RUN <<EOF\ntrue\nfalse\nEOF\n"),
    "heredoc-unterminated": refused("unterminated heredoc", "RUN <<EOF\ntrue\n EOF\n"),
    "heredoc-destination": refused("heredoc as a destination", "COPY a.txt <<EOF\nx\nEOF\n"),
    "unknown-instruction": refused("unknown instruction", "RUNN true"),
    "unknown-flag": refused("unknown flag", "COPY --owner=1 a.txt /"),
    "repeated-flag": refused("duplicate flag", "COPY --chown=1 --chown=2 a.txt /"),
    "bad-escape": refused("invalid escape", "# escape=x\nFROM scratch"),
    "repeated-directive": refused("only one escape", "# escape=`\n# escape=`\nFROM scratch"),
    "before-from": refused("no build stage", "ENV A=1\nFROM scratch"),
    "no-instruction": refused("no instructions", "# FROM nothing\n"),
    "json-of-numbers": refused("[Ss]trings", "CMD [1, 2]"),
    "copy-one-argument": refused("at least two", "COPY a.txt"),
}
