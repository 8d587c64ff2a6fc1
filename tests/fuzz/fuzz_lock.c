#include "fuzzing.h"

#include "dockerfile/dockerfile.h"

static const char recipe[] = "recipe: 1\n"
                             "base: debian:forky\n"
                             "packages: {apt: [make]}\n"
                             "components:\n"
                             "  one: {source: {git: 'https://git.example/one'}, run: make}\n"
                             "  two: {source: {url: 'https://files.example/two.tar'}, run: make}\n"
                             "  three: {source: {pypi: three==1}, run: make}\n";

FUZZ(data, size)
{
    pb_build_options options = {saved_as("app.yaml", recipe, strlen(recipe)),
                                "cache",
                                "none",
                                .lock.frozen = true,
                                .offline = true,
                                .dry = true};
    saved_as("app.lock", data, size);
    PB_AUTO(pb_buffer) text = {0};
    pb_dockerfile_write(&options, &text);
    PB_OWNED(pb_build) *build = NULL;
    PB_TRY(pb_build_open(&options, &build));
    PB_AUTO_JSON json_t *steps = NULL;
    return pb_build_plan(build, &steps);
}
