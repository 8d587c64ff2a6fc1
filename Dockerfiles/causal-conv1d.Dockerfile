# Written by `primusbuild dockerfile`. Its context is the recipe's folder. It verifies no device
# code, and runs no checks or tests.
ARG PRIMUSBUILD_IMAGE=localhost/primusbuild
FROM $PRIMUSBUILD_IMAGE AS primusbuild

FROM docker.io/library/debian:trixie-slim AS packages
RUN script=$(printf '%s\n' \
    'set --' \
    'set -- "$@" python3-pip' \
    'apt-get update' \
    'DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "$@"' \
    'rm -rf /var/lib/apt/lists/*' \
    'set --' \
    'set -- "$@" torch==2.11.0' \
    'set -- "$@" numpy' \
    'set -- "$@" packaging' \
    'set -- "$@" ninja' \
    '[ $# = 0 ] || PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --no-cache-dir "$@"' \
    ) && sh -ec "$script"

FROM packages AS build-packages
USER 0:0
RUN script=$(printf '%s\n' \
    'set --' \
    'set -- "$@" g++' \
    'set -- "$@" python3-dev' \
    'set -- "$@" ccache' \
    'apt-get update' \
    'DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "$@"' \
    'rm -rf /var/lib/apt/lists/*' \
    'set --' \
    'set -- "$@" nvidia-cuda-nvcc==13.0.88' \
    'set -- "$@" nvidia-nvvm==13.0.88' \
    'set -- "$@" nvidia-cuda-crt==13.0.88' \
    'set -- "$@" nvidia-cuda-cccl==13.0.85' \
    '[ $# = 0 ] || PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --no-cache-dir "$@"' \
    ) && sh -ec "$script"
RUN script=$(printf '%s\n' \
    'mkdir -p /primusbuild' \
    'cat >/primusbuild/note-files <<\END' \
    'mkdir -p /primusbuild/layer' \
    'find / -xdev \( -path /proc -o -path /sys -o -path /dev -o -path /run -o -path /tmp \' \
    '    -o -path /primusbuild -o -path /root/.cache -o -path /etc/hosts -o -path /etc/hostname \' \
    '    -o -path /etc/resolv.conf -o -path /etc/ld.so.cache \) -prune \' \
    '    -o -exec stat -c "%z|%y|%s|%a|%n" {} + | LC_ALL=C sort >/primusbuild/before' \
    'END' \
    'cat >/primusbuild/pack-changes <<\END' \
    'cd /primusbuild' \
    'export LC_ALL=C' \
    'find / -xdev \( -path /proc -o -path /sys -o -path /dev -o -path /run -o -path /tmp \' \
    '    -o -path /primusbuild -o -path /root/.cache -o -path /etc/hosts -o -path /etc/hostname \' \
    '    -o -path /etc/resolv.conf -o -path /etc/ld.so.cache \) -prune \' \
    '    -o -exec stat -c "%z|%y|%s|%a|%n" {} + | LC_ALL=C sort >after' \
    'only_in() { awk '\''NR == FNR { seen[$0]; next } !($0 in seen)'\'' $2 $1; }' \
    'for list in before after; do cut -d"|" -f5- $list | sort >$list.names; done' \
    'only_in before.names after.names >layer/removed' \
    'only_in after before | cut -d"|" -f5- | sort | sed s/^/./ >changed' \
    'only_in after.names before.names | tr '\''\n'\'' '\''\0'\'' | xargs -0 -r chown -h $owner' \
    'cd /' \
    '{ echo ./; cat primusbuild/changed; } | tr '\''\n'\'' '\''\0'\'' | xargs -0 sh -c \' \
    '    '\''tar -cf primusbuild/layer/$((1000 + $(ls primusbuild/layer | wc -l))).tar --no-recursion "$@"'\'' sh' \
    'END' \
    ) && sh -ec "$script"

FROM build-packages AS c1-causal-conv1d-source
RUN script=$(printf '%s\n' \
    'export JOBS=$(nproc) MAX_JOBS=$(nproc)' \
    'export SOURCE_DATE_EPOCH=315532800' \
    'export PREFIX=/usr/local' \
    'export PYTHONDONTWRITEBYTECODE=1' \
    'export PYTHONHASHSEED=0' \
    'export PIP_DISABLE_PIP_VERSION_CHECK=1' \
    'export PIP_ROOT_USER_ACTION=ignore' \
    'export HOME=/root' \
    'export DEBIAN_FRONTEND=noninteractive' \
    'export PIP_BREAK_SYSTEM_PACKAGES=1' \
    'export TORCH_CUDA_ARCH_LIST=9.0' \
    'export CUDAARCHS=90-real' \
    'export CAUSAL_CONV1D_FORCE_BUILD=TRUE' \
    'for nvcc in /usr/local/lib/python3*/*-packages/nvidia/cu[0-9]*/bin/nvcc; do' \
    '    if [ -x "$nvcc" ] && [ -z "$CUDA_HOME" ] && ! command -v nvcc; then' \
    '        export CUDA_HOME=/primusbuild/cuda PATH=/primusbuild/cuda/bin:$PATH' \
    '        export LIBRARY_PATH=$CUDA_HOME/lib64${LIBRARY_PATH:+:$LIBRARY_PATH}' \
    '        cp -Rs "${nvcc%/bin/nvcc}" $CUDA_HOME' \
    '        ln -s lib $CUDA_HOME/lib64' \
    '        for library in $CUDA_HOME/lib/*.so.*; do ln -sf "$library" "${library%%.so.*}.so"; done' \
    '    fi' \
    'done' \
    'python3 -m pip download --no-deps --no-build-isolation --no-binary :all: --dest /fetched causal-conv1d==1.7.0' \
    'cd /fetched' \
    'chmod 644 ./*' \
    'mv ./* /archive' \
    'tar -xof /archive' \
    'if [ -d "$(ls -A)" ]; then cd -- "$(ls -A)"; fi' \
    'mkdir -p /source/' \
    'cp -a . /source/' \
    'cd /' \
    'rm -rf /fetched /archive /level*' \
    ) && sh -ec "$script"
COPY --from=primusbuild ["/usr/local/share/primusbuild/recipes/../patches/causal-conv1d-arch-list.patch", "/patch"]
RUN script=$(printf '%s\n' \
    'cd /source/' \
    'levels='\''1 0 2 3 4'\''' \
    'unset POSIXLY_CORRECT PATCH_GET' \
    'by_patch() {' \
    '    for level in $levels; do' \
    '        if patch --dry-run -N -f -p$level -i $1; then break; fi' \
    '    done' \
    '    patch -N -f --no-backup-if-mismatch -p$level -i $1' \
    '}' \
    'by_git() {' \
    '    for level in $levels; do' \
    '        if GIT_DIR=/dev/null git apply --whitespace=nowarn -p$level $1; then return; fi' \
    '    done' \
    '    return 1' \
    '}' \
    'if [ "$(head -c3 /patch)" = "$(printf '\''\357\273\277'\'')" ]; then' \
    '    tail -c+4 /patch >/part' \
    '    mv /part /patch' \
    'fi' \
    '[ -z "$(tail -c1 /patch)" ] || echo >>/patch' \
    'if ! grep -q -e '\''^diff --git '\'' -e '\''^Content-Transfer-Encoding: '\'' /patch; then' \
    'command -v patch >/dev/null || { apt-get update && apt-get install --yes --no-install-recommends ca-certificates patch; }' \
    'by_patch /patch' \
    'exit' \
    'fi' \
    'command -v git >/dev/null || { apt-get update && apt-get install --yes --no-install-recommends ca-certificates git; }' \
    'rm -rf /mails' \
    'mkdir /mails' \
    'cr=--keep-cr' \
    'if head -n1 /patch | grep -q "$(printf '\''\r'\'')"; then cr=; fi' \
    'git mailsplit -b $cr -o/mails /patch' \
    'for mail in /mails/*; do' \
    'git mailinfo /message /part <$mail >/dev/null' \
    'if [ ! -s /part ] || by_git /part; then continue; fi' \
    'if grep -q '\''^Binary files '\'' /part; then exit 1; fi' \
    'command -v patch >/dev/null || { apt-get update && apt-get install --yes --no-install-recommends ca-certificates patch; }' \
    'by_patch /part' \
    'done' \
    ) && sh -ec "$script"

FROM build-packages AS c1-causal-conv1d
RUN sh -e /primusbuild/note-files
COPY --from=c1-causal-conv1d-source ["/source", "/primusbuild/build/causal-conv1d"]
RUN script=$(printf '%s\n' \
    'export JOBS=$(nproc) MAX_JOBS=$(nproc)' \
    'export SOURCE_DATE_EPOCH=315532800' \
    'export PREFIX=/usr/local' \
    'export PYTHONDONTWRITEBYTECODE=1' \
    'export PYTHONHASHSEED=0' \
    'export PIP_DISABLE_PIP_VERSION_CHECK=1' \
    'export PIP_ROOT_USER_ACTION=ignore' \
    'export HOME=/root' \
    'export DEBIAN_FRONTEND=noninteractive' \
    'export PIP_BREAK_SYSTEM_PACKAGES=1' \
    'export TORCH_CUDA_ARCH_LIST=9.0' \
    'export CUDAARCHS=90-real' \
    'export CAUSAL_CONV1D_FORCE_BUILD=TRUE' \
    'for nvcc in /usr/local/lib/python3*/*-packages/nvidia/cu[0-9]*/bin/nvcc; do' \
    '    if [ -x "$nvcc" ] && [ -z "$CUDA_HOME" ] && ! command -v nvcc; then' \
    '        export CUDA_HOME=/primusbuild/cuda PATH=/primusbuild/cuda/bin:$PATH' \
    '        export LIBRARY_PATH=$CUDA_HOME/lib64${LIBRARY_PATH:+:$LIBRARY_PATH}' \
    '        cp -Rs "${nvcc%/bin/nvcc}" $CUDA_HOME' \
    '        ln -s lib $CUDA_HOME/lib64' \
    '        for library in $CUDA_HOME/lib/*.so.*; do ln -sf "$library" "${library%%.so.*}.so"; done' \
    '    fi' \
    'done' \
    'mkdir -p /primusbuild/build/causal-conv1d' \
    'cd /primusbuild/build/causal-conv1d' \
    'set --' \
    '[ "${SKBUILD_BUILD_DIR+set}" ] || export SKBUILD_BUILD_DIR=/primusbuild/build/causal-conv1d.build/cmake' \
    'rm -rf build/lib.* build/bdist.*' \
    'case "$*" in *builddir=* | *build-dir=*) ;; *)' \
    '    if grep -qs "[\"'\'']mesonpy[\"'\'']" pyproject.toml && python3 -c \' \
    '        "import pip, sys; sys.exit([int(n) for n in pip.__version__.split('\''.'\'')[:2]] < [22, 1])"' \
    '    then set -- --config-settings=builddir=.mesonpy "$@"; fi' \
    'esac' \
    'python3 -m pip wheel --verbose --no-deps --no-build-isolation --use-pep517 --no-cache-dir \' \
    '    --wheel-dir /primusbuild/build/causal-conv1d.build . "$@" || exit' \
    'set -- /primusbuild/build/causal-conv1d.build/*-*-*.whl' \
    '[ -e "$1" ] || set --' \
    '[ $# = 1 ] || { echo "the build gave $# wheels, and not one" >&2; exit 1; }' \
    'set -- "${1##*/}"' \
    'set -- "${1%%-*}" "${1#*-}"' \
    'python3 -m pip install --no-deps --force-reinstall --no-index --no-cache-dir \' \
    '    --find-links /primusbuild/build/causal-conv1d.build "$1==${2%%-*}" || exit' \
    ) && if command -v bash >/dev/null; then bash -eo pipefail -c "$script"; else sh -ec "$script"; fi
RUN owner=0:0 sh -e /primusbuild/pack-changes

FROM packages
RUN --mount=type=bind,from=c1-causal-conv1d,source=/primusbuild/layer,target=/tmp \
    while IFS= read -r path; do rm -rf "$path"; done </tmp/removed && \
    for part in /tmp/*.tar; do tar -xpf $part -C / || exit; done && \
    if command -v ldconfig >/dev/null; then ldconfig; fi
ENV NVIDIA_VISIBLE_DEVICES="all"
ENV NVIDIA_DRIVER_CAPABILITIES="compute,utility"
