"""The habits of real GPU Dockerfiles, with busybox in place of compilers and pip."""

from ..archives import ARCHIVES
from ..case import Case

SERVER = r"""
    ARG CUDA_VERSION=12.8.1
    ARG REGISTRY=@registry@
    ARG BUILD_IMAGE=${REGISTRY}/base:latest
    ARG INDEX_URL
    ARG UV_INDEX_URL=${INDEX_URL}

    FROM ${BUILD_IMAGE} AS base
    ARG CUDA_VERSION UV_INDEX_URL
    ARG TARGETPLATFORM
    ENV DEBIAN_FRONTEND=noninteractive UV_LINK_MODE=copy
    ENV LD_LIBRARY_PATH=/usr/local/cuda-${CUDA_VERSION%.*}/lib64:$LD_LIBRARY_PATH
    WORKDIR /workspace
    COPY dir/c.txt requirements/cuda.txt
    RUN --mount=type=cache,target=/root/.cache/uv \
        # The index depends on the toolkit.
        if [ "$TARGETPLATFORM" != "linux/none" ]; then \
            echo cu$(echo $CUDA_VERSION | cut -d. -f1,2 | tr -d '.') >/root/.cache/uv/index; \
        fi
    ARG torch_cuda_arch_list='7.0 8.0 9.0a 10.0+PTX'
    ENV TORCH_CUDA_ARCH_LIST=${torch_cuda_arch_list}

    FROM base AS build
    COPY . .
    ARG max_jobs=2
    ENV MAX_JOBS=${max_jobs}
    RUN --mount=type=cache,target=/root/.cache/uv \
        --mount=type=bind,source=.git,target=.git \
        --mount=type=secret,id=aws,target=/root/.aws/credentials,required=false \
        mkdir dist && cat .git/HEAD /root/.cache/uv/index >dist/server-1.0.whl && see build

    FROM base AS test
    RUN false

    FROM base AS serve
    RUN --mount=type=bind,from=build,src=/workspace/dist,target=/workspace/dist <<'BASH'
    set -eu
    for wheel in dist/*.whl; do cp "$wheel" /usr/lib/; done
    BASH
    COPY --from=build /out /out
    ENTRYPOINT ["python3", "-m", "server"]
"""
GIT = {".git/HEAD": "ref: refs/heads/main\n"}

CASES = {
    "inference-server": Case(SERVER, "--build-arg max_jobs=8", GIT),
    "wheels-from-stages": Case(
        r"""
        ARG REMOTE=0
        FROM @base@ AS base
        ARG ARCHS=gfx90a;gfx942;gfx950
        ENV PYTORCH_ROCM_ARCH=${ARG_ARCHS:-${ARCHS}} PATH=/opt/rocm/llvm/bin:$PATH
        WORKDIR /app
        FROM base AS fetch_0
        ONBUILD COPY ./ server/
        FROM base AS fetch_1
        ONBUILD RUN false
        FROM fetch_${REMOTE} AS fetch
        FROM fetch AS build
        RUN cd server && mkdir dist && echo "$PYTORCH_ROCM_ARCH" | tee dist/a.whl >dist/b.whl
        FROM scratch AS export
        ARG DIR=/app
        COPY --from=build ${DIR}/server/dist/*.whl /
        COPY --from=build ${DIR}/server/dir /tests
        FROM base AS final
        RUN --mount=type=bind,from=export,src=/,target=/install cd /install && cp *.whl /opt/rocm
        CMD ["/bin/bash"]
        """
    ),
    "vendor-image": Case(
        r"""
        FROM @base@
        ENV NVARCH x86_64
        ENV NVIDIA_REQUIRE_CUDA "cuda>=12.8 brand=tesla,driver>=470,driver<471"
        ENV NV_PACKAGE libnccl2=${NCCL_VERSION}+cuda12.8
        ARG NVIDIA_BUILD_ID
        ENV NVIDIA_BUILD_ID=${NVIDIA_BUILD_ID:-<unknown>}
        LABEL maintainer "A VENDOR <tools@example.invalid>"
        LABEL com.nvidia.build.id="${NVIDIA_BUILD_ID}"
        ADD p.tar.gz /usr/local/
        RUN ln -s pkg /usr/local/cuda && mkdir -p /etc/ld.so.conf.d \
         && echo "/usr/local/cuda/lib" >> /etc/ld.so.conf.d/nvidia.conf
        COPY dir/ /usr/local/cuda/entrypoint.d/
        COPY --chmod=755 run.sh /opt/nvidia/
        ENTRYPOINT ["/opt/nvidia/run.sh"]
        """,
        files=ARCHIVES,
    ),
    "developer-account": Case(
        r"""
        ARG USER=dev UID=2000 GID=${UID}
        RUN echo "$USER:x:$UID:2000::/home/$USER:/bin/sh" >>/etc/passwd \
         && echo "$USER:x:2000:" >>/etc/group && sed -i "/^render/s/$/,$USER/" /etc/group \
         && mkdir /home/$USER && chown $UID /home/$USER
        USER ${USER}
        WORKDIR /home/${USER}/work
        ENV PATH="/home/${USER}/.local/bin:${PATH}" VENV=~/venv
        COPY --chown=${USER}:${USER} . .
        RUN --mount=type=cache,target=/home/${USER}/.cache,uid=${UID} touch ~/.cache/x made; see a
        RUN cat <<-'EOF' >~/.bashrc
        export PS1='\u@\h \w \$ '
        EOF
        """
    ),
}
