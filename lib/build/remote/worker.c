#include "build/remote/worker.h"

#include "sandbox/ids.h"

#include "build/component/artifact.h"
#include "build/shared_cache.h"
#include <stddef.h>

#define VARIABLE "PRIMUSBUILD_ORDER"
#define FOREIGN_PROGRAM "PRIMUSBUILD_FOREIGN_PROGRAM"
#define FIELD(name)                                                                                \
    {                                                                                              \
#name, offsetof(pb_build_options, name)                                                    \
    }
#define AT(type, options, field) (*(type *)((char *)(options) + (field).offset))

static const struct field {
    const char *name;
    size_t offset;
} texts[] = {FIELD(recipe),
             FIELD(arch),
             FIELD(platform),
             FIELD(driver_platform),
             FIELD(only_step),
             FIELD(only_key),
             FIELD(dockerfile.file),
             FIELD(dockerfile.context),
             FIELD(dockerfile.target),
             FIELD(dockerfile.name)},
  lists[] = {FIELD(sets),
             FIELD(cache_from),
             FIELD(cache_to),
             FIELD(secrets),
             FIELD(hidden),
             FIELD(distrusted),
             FIELD(dockerfile.arguments),
             FIELD(dockerfile.contexts),
             FIELD(dockerfile.secret_variables),
             FIELD(dockerfile.hosts),
             FIELD(dockerfile.uncached)},
  flags[] = {FIELD(offline),         FIELD(skip_tls_check),      FIELD(no_resume),
             FIELD(cache_compilers), FIELD(dockerfile.no_cache), FIELD(dockerfile.no_network)};

char *pb_worker_request(const pb_step *step)
{
    pb_build_options options = *step->build->options;
    options.only_step = step->name;
    options.only_key = step->key.text;
    options.driver_platform = step->build->driver_platform->name;
    options.hidden = step->build->own_files;
    PB_AUTO_JSON json_t *request = json_pack("{s:i}", "compression", options.compression);
    for (size_t i = 0; i < PB_COUNT(texts); i++)
        pb_json_set_text(request, texts[i].name, AT(const char *, &options, texts[i]));
    for (size_t i = 0; i < PB_COUNT(lists); i++)
        json_object_set_new(request, lists[i].name,
                            pb_json_from_strings(&AT(pb_strings, &options, lists[i])));
    for (size_t i = 0; i < PB_COUNT(flags); i++)
        json_object_set_new(request, flags[i].name, json_boolean(AT(bool, &options, flags[i])));
    /* A Dockerfile may have no lock file. */
    if (options.dockerfile.file)
        json_object_set(request, "pins", (json_t *)pb_lock_pins(step->build->lock));
    PB_AUTO_FREE char *text = pb_json_compact(request);
    return pb_format(VARIABLE "=%s", text);
}

char *pb_worker_script(const pb_build *build)
{
    PB_AUTO_FREE char *program = pb_shell_quote(build->options->program);
    return pb_format("#!/bin/sh\n"
                     "[ \"$(uname -m)\" = %s ] && exec %s worker\n"
                     "program=${" FOREIGN_PROGRAM ":-primusbuild}\n"
                     "\"$program\" --version >/dev/null && exec \"$program\" worker\n"
                     "echo \"this node is $(uname -m); name its own primusbuild in " FOREIGN_PROGRAM
                     "\"\n"
                     "echo '" PB_WORKER_EXIT_LINE "1'\n"
                     "exit 1\n",
                     PB_HOST_PLATFORM->machine, program);
}

/* The driver's cache may be on shared storage, which cannot hold an overlay. */
static int choose_cache(json_t *request)
{
    const char *top = pb_getenv("PRIMUSBUILD_NODE_DIR") ?: pb_getenv("SLURM_TMPDIR") ?: "/var/tmp";
    PB_AUTO_FREE char *dir = pb_format("%s/primusbuild-%u-%s", top, pb_ids_outer_uid(),
                                       pb_getenv("SLURMD_NODENAME") ?: "node");
    struct stat status;
    PB_TRY(pb_make_directories(top));
    if ((mkdir(dir, 0700) < 0 && errno != EEXIST) || lstat(dir, &status) < 0)
        return pb_fail_errno("cannot make %s", dir);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return pb_fail("%s is another user's; name a local folder in PRIMUSBUILD_NODE_DIR", dir);
    pb_json_set_text(request, "cache_dir", dir);
    return 0;
}

int pb_worker_read_request(pb_build_options *options, json_t **result)
{
    json_t *request = *result = json_loads(getenv(VARIABLE) ?: "", 0, NULL);
    for (size_t i = 0; i < PB_COUNT(texts); i++)
        AT(const char *, options, texts[i]) = pb_json_text(request, texts[i].name);
    if (!(options->recipe ?: options->dockerfile.file) || !options->only_step)
        return pb_fail_usage("a worker is started by `primusbuild image --executor slurm`");
    for (size_t i = 0; i < PB_COUNT(lists); i++)
        AT(pb_strings, options, lists[i]) =
            pb_json_to_strings(json_object_get(request, lists[i].name));
    for (size_t i = 0; i < PB_COUNT(flags); i++)
        AT(bool, options, flags[i]) = json_is_true(json_object_get(request, flags[i].name));
    options->compression = json_integer_value(json_object_get(request, "compression"));
    options->lock.frozen = true;
    options->lock.variant_pins = json_object_get(request, "pins");
    options->jobs = 1;
    PB_TRY(choose_cache(request));
    options->cache_dir = pb_json_text(request, "cache_dir");
    return 0;
}

int pb_worker_build(pb_build *build)
{
    pb_step *step = NULL;
    PB_EACH (candidate, build->steps)
        step = pb_equal((*candidate)->name, build->options->only_step) ? *candidate : step;
    if (step) {
        PB_AUTO(pb_steps) dependencies = pb_step_dependencies(step);
        PB_EACH (lower, dependencies)
            PB_TRY(pb_step_identify(*lower));
        PB_TRY(pb_step_look_up(step));
    }
    if (!step || !pb_equal(step->key.text, build->options->only_key))
        return pb_fail("this node sees other inputs for %s than its driver did",
                       build->options->only_step),
               pb_hint("a file has changed since, or only one of the two has subordinate ids");
    int result = pb_step_identify(step);
    pb_shared_cache_publish_compilers(step);
    PB_TRY(result ?: pb_artifacts_publish(step));
    return step->is_published ? 0 : pb_fail("%s could not be published", step->name);
}
