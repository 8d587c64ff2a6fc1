# Written by `primusbuild dockerfile`. Its context is the recipe's folder. It verifies no device
# code, and runs no checks or tests.
ARG PRIMUSBUILD_IMAGE=localhost/primusbuild
FROM $PRIMUSBUILD_IMAGE AS primusbuild

FROM docker.io/library/debian:bookworm-slim AS packages
RUN script=$(printf '%s\n' \
    'set --' \
    'set -- "$@" libucx0' \
    'set -- "$@" ibverbs-providers' \
    'set -- "$@" python3' \
    'python3 -c '\''import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))'\'' pip 2>/dev/null || set -- "$@" python3-pip' \
    'apt-get update' \
    'DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "$@"' \
    'rm -rf /var/lib/apt/lists/*' \
    'set --' \
    'python3 -c '\''import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))'\'' torch 2>/dev/null || set -- "$@" torch' \
    'python3 -c '\''import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))'\'' numpy 2>/dev/null || set -- "$@" numpy' \
    '[ $# = 0 ] || PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --no-cache-dir "$@"' \
    ) && sh -ec "$script"

FROM packages AS build-packages
USER 0:0
RUN script=$(printf '%s\n' \
    'set --' \
    'set -- "$@" cmake' \
    'set -- "$@" make' \
    'set -- "$@" gcc' \
    'set -- "$@" g++' \
    'set -- "$@" libc6-dev' \
    'set -- "$@" libucx-dev' \
    'apt-get update' \
    'DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "$@"' \
    'rm -rf /var/lib/apt/lists/*' \
    'set --' \
    'python3 -c '\''import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))'\'' setuptools 2>/dev/null || set -- "$@" setuptools' \
    'python3 -c '\''import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))'\'' wheel 2>/dev/null || set -- "$@" wheel' \
    'set -- "$@" '\''cuda-toolkit[nvcc]>=13'\''' \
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

FROM build-packages AS c1-comm-source
COPY --from=primusbuild ["/usr/local/share/primusbuild/bundled/comm", "/source/"]

FROM build-packages AS c1-comm
RUN sh -e /primusbuild/note-files
COPY --from=c1-comm-source ["/source", "/primusbuild/build/comm"]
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
    'export TORCH_CUDA_ARCH_LIST='\''8.0;9.0;10.0'\''' \
    'export CUDAARCHS='\''80-real;90-real;100-real'\''' \
    'for nvcc in /usr/local/lib/python3*/*-packages/nvidia/cu[0-9]*/bin/nvcc; do' \
    '    if [ -x "$nvcc" ] && [ -z "$CUDA_HOME" ] && ! command -v nvcc; then' \
    '        export CUDA_HOME=/primusbuild/cuda PATH=/primusbuild/cuda/bin:$PATH' \
    '        export LIBRARY_PATH=$CUDA_HOME/lib64${LIBRARY_PATH:+:$LIBRARY_PATH}' \
    '        cp -Rs "${nvcc%/bin/nvcc}" $CUDA_HOME' \
    '        ln -s lib $CUDA_HOME/lib64' \
    '        for library in $CUDA_HOME/lib/*.so.*; do ln -sf "$library" "${library%%.so.*}.so"; done' \
    '    fi' \
    'done' \
    'mkdir -p /primusbuild/build/comm' \
    'cd /primusbuild/build/comm' \
    'set --' \
    '[ "${CMAKE_GENERATOR+set}" ] || ! command -v ninja >/dev/null || export CMAKE_GENERATOR=Ninja' \
    'cmake -S . -B /primusbuild/build/comm.build --no-warn-unused-cli -DCMAKE_BUILD_TYPE=Release \' \
    '    -DCMAKE_INSTALL_LIBDIR:PATH=lib -DCMAKE_INSTALL_PREFIX=/usr/local \' \
    '    ${CUDAARCHS+"-DCMAKE_CUDA_ARCHITECTURES=$CUDAARCHS"} \' \
    '    ${CMAKE_HIP_ARCHITECTURES+"-DCMAKE_HIP_ARCHITECTURES=$CMAKE_HIP_ARCHITECTURES"} \' \
    '    ${GPU_TARGETS+"-DGPU_TARGETS=$GPU_TARGETS"} \' \
    '    ${AMDGPU_TARGETS+"-DAMDGPU_TARGETS=$AMDGPU_TARGETS"} "$@" || exit' \
    'cmake --build /primusbuild/build/comm.build --parallel "${JOBS-1}" || exit' \
    'cmake --install /primusbuild/build/comm.build || exit' \
    ) && if command -v bash >/dev/null; then bash -eo pipefail -c "$script"; else sh -ec "$script"; fi
RUN owner=0:0 sh -e /primusbuild/pack-changes

FROM build-packages AS c2-primus_comm-source
COPY --from=primusbuild ["/usr/local/share/primusbuild/bundled/comm", "/source/"]

FROM build-packages AS c2-primus_comm
RUN --mount=type=bind,from=c1-comm,source=/primusbuild/layer,target=/tmp \
    while IFS= read -r path; do rm -rf "$path"; done </tmp/removed && \
    for part in /tmp/*.tar; do tar -xpf $part -C / || exit; done && \
    if command -v ldconfig >/dev/null; then ldconfig; fi
RUN sh -e /primusbuild/note-files
COPY --from=c2-primus_comm-source ["/source", "/primusbuild/build/primus_comm"]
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
    'export TORCH_CUDA_ARCH_LIST='\''8.0;9.0;10.0'\''' \
    'export CUDAARCHS='\''80-real;90-real;100-real'\''' \
    'export PRIMUSCOMM_SYSTEM_LIBRARY=1' \
    'for nvcc in /usr/local/lib/python3*/*-packages/nvidia/cu[0-9]*/bin/nvcc; do' \
    '    if [ -x "$nvcc" ] && [ -z "$CUDA_HOME" ] && ! command -v nvcc; then' \
    '        export CUDA_HOME=/primusbuild/cuda PATH=/primusbuild/cuda/bin:$PATH' \
    '        export LIBRARY_PATH=$CUDA_HOME/lib64${LIBRARY_PATH:+:$LIBRARY_PATH}' \
    '        cp -Rs "${nvcc%/bin/nvcc}" $CUDA_HOME' \
    '        ln -s lib $CUDA_HOME/lib64' \
    '        for library in $CUDA_HOME/lib/*.so.*; do ln -sf "$library" "${library%%.so.*}.so"; done' \
    '    fi' \
    'done' \
    'mkdir -p /primusbuild/build/primus_comm' \
    'cd /primusbuild/build/primus_comm' \
    'set --' \
    '[ "${SKBUILD_BUILD_DIR+set}" ] || export SKBUILD_BUILD_DIR=/primusbuild/build/primus_comm.build/cmake' \
    'rm -rf build/lib.* build/bdist.*' \
    'case "$*" in *builddir=* | *build-dir=*) ;; *)' \
    '    if grep -qs "[\"'\'']mesonpy[\"'\'']" pyproject.toml && python3 -c \' \
    '        "import pip, sys; sys.exit([int(n) for n in pip.__version__.split('\''.'\'')[:2]] < [22, 1])"' \
    '    then set -- --config-settings=builddir=.mesonpy "$@"; fi' \
    'esac' \
    'python3 -m pip wheel --verbose --no-deps --no-build-isolation --use-pep517 --no-cache-dir \' \
    '    --wheel-dir /primusbuild/build/primus_comm.build . "$@" || exit' \
    'set -- /primusbuild/build/primus_comm.build/*-*-*.whl' \
    '[ -e "$1" ] || set --' \
    '[ $# = 1 ] || { echo "the build gave $# wheels, and not one" >&2; exit 1; }' \
    'set -- "${1##*/}"' \
    'set -- "${1%%-*}" "${1#*-}"' \
    'python3 -m pip install --no-deps --force-reinstall --no-index --no-cache-dir \' \
    '    --find-links /primusbuild/build/primus_comm.build "$1==${2%%-*}" || exit' \
    ) && if command -v bash >/dev/null; then bash -eo pipefail -c "$script"; else sh -ec "$script"; fi
RUN owner=0:0 sh -e /primusbuild/pack-changes

FROM packages
RUN --mount=type=bind,from=c1-comm,source=/primusbuild/layer,target=/tmp \
    while IFS= read -r path; do rm -rf "$path"; done </tmp/removed && \
    for part in /tmp/*.tar; do tar -xpf $part -C / || exit; done && \
    if command -v ldconfig >/dev/null; then ldconfig; fi
RUN --mount=type=bind,from=c2-primus_comm,source=/primusbuild/layer,target=/tmp \
    while IFS= read -r path; do rm -rf "$path"; done </tmp/removed && \
    for part in /tmp/*.tar; do tar -xpf $part -C / || exit; done && \
    if command -v ldconfig >/dev/null; then ldconfig; fi
COPY --from=primusbuild /usr/local/share/primusbuild/primusbuild-node /usr/local/bin/primusbuild
COPY --from=primusbuild /usr/local/share/primusbuild/NOTICE /usr/local/share/primusbuild/NOTICE
COPY --from=primusbuild /usr/local/share/primusbuild/support /usr/local/share/primusbuild/support
COPY --from=primusbuild /usr/local/share/primusbuild/hooks /usr/local/share/primusbuild/hooks
ENV NVIDIA_VISIBLE_DEVICES="all"
ENV NVIDIA_DRIVER_CAPABILITIES="compute,utility"
ENTRYPOINT ["/usr/local/bin/primusbuild", "hook", "run", "--"]
