#include "fuzzing.h"

#include "dockerfile/dockerfile.h"

FUZZ(data, size)
{
    unlink("image.yaml");
    pb_build_options options = {"image.yaml", "cache", PB_SOURCE_DIR, .offline = true};
    return pb_dockerfile_import(&options, saved_as("Dockerfile", data, size), NULL);
}
