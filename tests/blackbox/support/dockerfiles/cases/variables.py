"""ARG, ENV and expansion."""

from ..case import Case, refused

SET_ARG = Case("ARG A\nRUN see a", "--build-arg A=new")

CASES = {
    "global-scope": Case("""
        ARG A=1 B=${A}2
        ARG C=global
        FROM @base@
        RUN see before
        ARG B
        ARG C=own
        RUN see after
        LABEL a=$A b=$B c=$C
    """),
    "stage-scope": Case("""
        FROM @base@ AS parent
        ARG A=1
        FROM @base@ AS other
        RUN see other
        FROM parent
        COPY --from=other /out /out
        RUN see child
        LABEL a=$A
    """),
    "build-arg": Case(
        """
        ARG G=default
        FROM @base@
        LABEL early=${A:-unset}
        ARG A=default EMPTY=default NONE G FROM_CLIENT ABSENT=default
        RUN see a
        """,
        "--build-arg A=first --build-arg 'A=x=y $G \"z\"' --build-arg EMPTY= --build-arg G=given"
        " --build-arg UNUSED=1 --build-arg FROM_CLIENT --build-arg ABSENT",
    ),
    "arg-redeclared": Case("""
        ARG G=global
        FROM @base@
        ARG A=1 G=own EMPTY= QUOTED="a b" SINGLE='$A'
        ARG A G
        RUN see a
        ARG A=${A}2 NEXT=$A
        RUN see b
    """),
    "env-against-arg": Case(
        """
        ARG A=arg
        ENV A=env B=env
        ARG B=arg INHERITED=arg C
        ENV C=${C:-fallback}
        RUN see a
        LABEL a=$A b=$B inherited=$INHERITED
        """,
        "--build-arg A=given",
    ),
    "platform-args": Case("""
        ARG COPIED=$TARGETOS-$TARGETARCH
        FROM @base@ AS named
        RUN see before
        ARG TARGETPLATFORM TARGETOS TARGETARCH TARGETVARIANT TARGETSTAGE COPIED
        ARG BUILDPLATFORM BUILDOS BUILDARCH BUILDVARIANT
        RUN see after
    """),
    "default-target-stage": Case(
        "ARG TARGETSTAGE TARGETARCH\nRUN see a", "--build-arg TARGETARCH=x"
    ),
    "proxy-args": Case(
        """
        RUN see undeclared
        LABEL seen=${HTTP_PROXY:-no}
        ARG no_proxy
        RUN see declared
        """,
        "--build-arg HTTP_PROXY=@web@ --build-arg no_proxy=a,b --build-arg ALL_PROXY=@web@"
        " --build-arg ftp_proxy=@web@",
    ),
    "env-forms": Case(r"""
        ENV OLD  the rest   of "the" line $INHERITED
        ENV A="a b" B=c\ d C='e "f"' D="g \"h\" \i \\" E= F="" G=a=b "H I"=j K=é
        ENV L=\$A M='$A' N="\$A" O=$ P=a$-b Q="it's" R=$$ S=$1x
        RUN see a
    """),
    "env-order": Case("""
        ENV A=1 B=2 C=3
        ENV A=new D=$A
        ENV INHERITED=own PATH=/opt/bin:$PATH E=1 E=2
        ENV ${INHERITED}_NAME=expanded
        RUN tr '\\0' '\\n' </proc/$$/environ | cut -d= -f1 | sort >/out/a
    """),
    "defaults": Case("""
        ARG SET=v EMPTY= NONE
        LABEL a=${SET:-d},${EMPTY:-d},${NONE:-d} b=${SET-d},${EMPTY-d},${NONE-d}
        LABEL c=${SET:+p},${EMPTY:+p},${NONE:+p} d=${SET+p},${EMPTY+p},${NONE+p}
        LABEL e=${NONE:-${EMPTY:-$SET}} f="${NONE:-a b}" g=${NONE:-"x y"} h=${SET:?},${EMPTY?}
        ENV LD=/lib${LD:+:$LD} SUFFIX=${SET}_x$SET_x.$SET
    """),
    "patterns": Case(r"""
        ARG V=12.8.1 P=a/b/c.tar.gz STAR=a*b
        LABEL a=${V%.*} b=${V%%.*} c=${V#*.} d=${V##*.} e=${V/./-} f=${V//./}
        LABEL g=${P##*/} h=${P%.t?r*} i=${P//\//_} j=${STAR#a\*} k=${V/1*./x} l=${NONE#a}
        LABEL m=${V#[0-9]} n=${V%$NONE} o=${V/8/$V}
    """),
    "where-expanded": Case("""
        ARG F=a.txt D=/d U=ann P=80 S=SIGINT M=600
        WORKDIR $D
        COPY --chown=$U --chmod=$M $F ${D}/x
        ADD ["$F", "$D/y"]
        EXPOSE $P
        VOLUME $D ${D}2
        STOPSIGNAL $S
        USER $U
        LABEL $U=$P
        HEALTHCHECK CMD echo $P
        CMD echo $P
        ENTRYPOINT ["$P"]
    """),
    "spaces-in-value": Case(
        'ARG F="x y" PORTS="1 2/udp"\nCOPY $F /\nEXPOSE $PORTS\nVOLUME /$F\nENV A=$F',
        files={"x y": "space\n"},
    ),
    "default-path": Case("FROM @registry@/bare\nRUN see a\nLABEL path=$PATH home=$HOME"),
    "changed-arg-rebuilds": SET_ARG.after(flags="--build-arg A=old"),
    "required": refused("must be given", 'ARG A\nENV B="${A:?must be given}"'),
    "substring": refused("unsupported modifier", "ARG A=abc\nENV B=${A:0:1}"),
    "open-brace": refused("failed to process", "ENV B=${A"),
    "open-quote": refused("matching double-quote", 'ENV B="a'),
    "env-without-value": refused("two arguments", "ENV A"),
    "env-mixed-forms": refused("can't find =", "ENV A=1 B"),
    "env-blank-name": refused("blank", "ENV =1"),
}
