# primusbuild itself, for CI. Its context is the top of the repository.
FROM docker.io/library/debian:bookworm-slim AS build
COPY . /source
WORKDIR /source
RUN scripts/install-packages build && \
    cmake -B /build -G Ninja -DPRIMUSBUILD_TESTS=OFF && cmake --build /build && \
    cmake --install /build --prefix /installed

FROM docker.io/library/debian:bookworm-slim
RUN apt-get update && apt-get install --yes --no-install-recommends \
        libgit2-1.5 libcurl4 libyaml-0-2 libnettle8 libjansson4 libisal2 libelf1 libexpat1 \
        libseccomp2 libsubid4 rpm \
        ca-certificates patch mmdebstrap debian-archive-keyring uidmap squashfs-tools git python3 && \
    rm -rf /var/lib/apt/lists/*
COPY --from=build /installed /usr/local
COPY --from=build /usr/local/bin/uv /usr/local/bin/
# Steps need an overlay, which a container's own root cannot hold.
VOLUME /cache
ENV PRIMUSBUILD_CACHE_DIR=/cache
