"""The judge of `primusbuild build`: Dockerfiles, BuildKit, and a comparison of images."""
