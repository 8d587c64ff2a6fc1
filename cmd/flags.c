#include "flags.h"

#include "core/file.h"
#include "core/progress.h"

enum {
    IMAGES = PB_IMAGE | PB_LOCK | PB_FETCH | PB_PLAN | PB_RUN,
    RECIPES = PB_RECIPE_VERBS,
    CACHES = PB_CACHE_DU | PB_CACHE_GC,
    BUILDS = PB_IMAGE | PB_INSTALL,
    IMAGE_WRITERS = PB_IMAGE | PB_BUILD,
    WITH_FILE = PB_DOCKERFILE_VERBS,
    VIEWERS = PB_INSPECT | PB_DIFF,
    ALL = RECIPES | VIEWERS | PB_BUILD | PB_VERIFY | PB_INIT | PB_IMPORT,
};
enum { MOST_JOBS = 4096, SMALLEST_LAYER_LIMIT = 1000000 };

#define SETTER(name) static int name(pb_arguments *arguments, const char *value)

#define TEXT_SETTER(name, field)                                                                   \
    SETTER(name)                                                                                   \
    {                                                                                              \
        arguments->field = value;                                                                  \
        return 0;                                                                                  \
    }
#define LIST_SETTER(name, field)                                                                   \
    SETTER(name)                                                                                   \
    {                                                                                              \
        pb_strings_add(&arguments->field, value);                                                  \
        return 0;                                                                                  \
    }
#define SWITCH_SETTER(name, field)                                                                 \
    SETTER(name)                                                                                   \
    {                                                                                              \
        arguments->field = true;                                                                   \
        return 0;                                                                                  \
    }

/* clang-format off */
TEXT_SETTER(set_recipe, build.recipe)
TEXT_SETTER(set_step, step)
TEXT_SETTER(set_isolation, isolation)
TEXT_SETTER(set_prefix, prefix)
TEXT_SETTER(set_ref, ref)
TEXT_SETTER(set_base, base)
TEXT_SETTER(set_expect, node.expect)
TEXT_SETTER(set_record, node.record)
TEXT_SETTER(set_results, node.results)
SWITCH_SETTER(set_sysfs_only, node.sysfs_only)
LIST_SETTER(add_output, build.outputs)
LIST_SETTER(add_report, build.reports)
LIST_SETTER(add_ignored, ignore)
SWITCH_SETTER(set_locked, build.lock.frozen)
SWITCH_SETTER(set_offline, build.offline)
SWITCH_SETTER(set_no_resume, build.no_resume)
SWITCH_SETTER(set_no_tests, build.no_tests)
SWITCH_SETTER(set_allow_ptx, allow_ptx)
SWITCH_SETTER(set_json, json)
TEXT_SETTER(set_sbom, build.sbom)
TEXT_SETTER(set_provenance, build.provenance)
TEXT_SETTER(set_signing_key, build.signing_key)
TEXT_SETTER(set_context, context)
SWITCH_SETTER(set_attest, build.attests)
SWITCH_SETTER(set_cache_compilers, build.cache_compilers)
LIST_SETTER(add_cache_from, build.cache_from)
LIST_SETTER(add_cache_to, build.cache_to)
TEXT_SETTER(set_sysroot, node.sysroot)
LIST_SETTER(add_hook_dir, node.dirs)
LIST_SETTER(add_skipped, node.skipped)
SWITCH_SETTER(set_no_defaults, node.no_defaults)
SWITCH_SETTER(set_explain, node.explain)
SWITCH_SETTER(set_dry_run, node.dry_run)
SWITCH_SETTER(set_strict, node.strict)
TEXT_SETTER(set_file, build.dockerfile.file)
TEXT_SETTER(set_stage, build.dockerfile.target)
TEXT_SETTER(set_iidfile, docker.iidfile)
TEXT_SETTER(set_metadata_file, docker.metadata_file)
LIST_SETTER(add_tag, docker.tags)
LIST_SETTER(add_docker_output, docker.outputs)
LIST_SETTER(add_docker_cache_from, docker.cache_from)
LIST_SETTER(add_docker_cache_to, docker.cache_to)
LIST_SETTER(add_docker_secret, docker.secrets)
LIST_SETTER(add_agent, docker.agents)
LIST_SETTER(add_label, build.dockerfile.labels)
LIST_SETTER(add_unverified, build.dockerfile.ignored)
SWITCH_SETTER(set_push, docker.pushes)
SWITCH_SETTER(set_quiet, docker.is_quiet)
SWITCH_SETTER(set_load, docker.loads)
SWITCH_SETTER(set_no_cache, build.dockerfile.no_cache)
SWITCH_SETTER(set_dockerfile_allow_ptx, build.dockerfile.allows_ptx)
/* clang-format on */

/* For Docker's flags that ask for what is done anyway. */
SETTER(set_nothing)
{
    return 0;
}

SETTER(warn_of_limit)
{
    pb_say("primusbuild: warning: the limit %s is not applied; RUN has the limits of this shell",
           value);
    return 0;
}

SETTER(set_progress)
{
    arguments->docker.is_quiet = pb_equal(value, "quiet") || pb_equal(value, "none");
    return 0;
}

SETTER(add_host)
{
    PB_AUTO(pb_strings) hosts = pb_split(value, ",");
    pb_strings_extend(&arguments->docker.hosts, (const char *const *)hosts.items);
    return 0;
}

/* Docker's --attest names a kind of attestation, and may also disable it. */
SETTER(set_docker_attest)
{
    arguments->build.attests |= !value || !strstr(value, "disabled=true");
    return 0;
}

/* As in Docker, a lone name takes the value that the environment has. */
SETTER(add_build_argument)
{
    PB_AUTO_FREE char *name = pb_copy_n(value, strcspn(value, "="));
    const char *given = strchr(value, '=') ? value + strlen(name) + 1 : getenv(name);
    if (!*name)
        return pb_fail_usage("--build-arg takes VAR=VALUE");
    if (given)
        pb_env_set(&arguments->build.dockerfile.arguments, name, given);
    return 0;
}

SETTER(add_build_context)
{
    pb_strings_add(&arguments->build.dockerfile.contexts, value);
    return strchr(value, '=') && *value != '=' ? 0
                                               : pb_fail_usage("--build-context takes NAME=VALUE");
}

SETTER(add_uncached)
{
    PB_AUTO(pb_strings) names = pb_split(value, ",");
    pb_strings_extend(&arguments->build.dockerfile.uncached, (const char *const *)names.items);
    return 0;
}

SETTER(set_network)
{
    arguments->build.dockerfile.no_network = pb_equal(value, "none");
    return pb_equal(value, "none") || pb_equal(value, "host") || pb_equal(value, "default")
               ? 0
               : pb_fail_usage("--network takes default, host or none, not \"%s\"", value);
}

SETTER(add_hooks)
{
    arguments->build.dockerfile.has_hooks = true;
    if (value && !pb_equal(value, "default"))
        pb_strings_add(&arguments->build.dockerfile.hook_dirs, value);
    return 0;
}

SETTER(set_gpus)
{
    arguments->build.gpus = true;
    return !value || pb_equal(value, "all")
               ? 0
               : pb_fail_usage("--gpus hands over all GPUs; choose among them with "
                               "CUDA_VISIBLE_DEVICES or HIP_VISIBLE_DEVICES");
}

SETTER(add_variable)
{
    PB_AUTO_FREE char *name = pb_copy_n(value, strcspn(value, "="));
    if (!*name || !strchr(value, '='))
        return pb_fail_usage("--set and --build-arg take VAR=VALUE");
    pb_env_set(&arguments->build.sets, name, value + strlen(name) + 1);
    return 0;
}

SETTER(set_arch)
{
    if (arguments->build.arch)
        return pb_fail_usage("--arch is given twice; write one list, as in gfx942,gfx950");
    arguments->build.arch = value;
    return 0;
}

SETTER(set_jobs)
{
    long jobs = strtol(value, NULL, 10);
    if (!pb_only(value, PB_DIGITS) || jobs < 1 || jobs > MOST_JOBS)
        return pb_fail_usage("--jobs takes a number from 1 to %d, not \"%s\"", MOST_JOBS, value);
    arguments->build.jobs = (int)jobs;
    return 0;
}

SETTER(set_cache_dir)
{
    arguments->build.cache_dir = value;
    return *value ? 0 : pb_fail_usage("--cache-dir is empty; name a folder");
}

SETTER(set_compression)
{
    bool zstd = strcasecmp(value, "zstd") == 0;
    if (!zstd && strcasecmp(value, "gzip") != 0)
        return pb_fail_usage("--compression takes gzip or zstd, not \"%s\"", value);
    arguments->build.compression = zstd ? PB_ZSTD : PB_GZIP;
    return 0;
}

SETTER(set_tls_verify)
{
    if (value && strcasecmp(value, "true") != 0 && strcasecmp(value, "false") != 0)
        return pb_fail_usage("--tls-verify takes true or false, not \"%s\"", value);
    arguments->build.skip_tls_check = value && strcasecmp(value, "false") == 0;
    return 0;
}

SETTER(add_update)
{
    if (value)
        pb_strings_add(&arguments->build.lock.update, value);
    arguments->build.lock.update_all |= !value;
    return 0;
}

SETTER(add_platforms)
{
    PB_AUTO(pb_strings) names = pb_split(value, ", ");
    pb_build_options *options = &arguments->build;
    PB_EACH (name, names) {
        const pb_platform *platform;
        PB_TRY(pb_platform_parse(*name, &platform));
        arguments->platforms[platform - pb_platforms] = true;
        options->is_one_of_several |= options->platform && options->platform != platform->name;
        options->platform = platform->name;
    }
    return 0;
}

SETTER(set_platform)
{
    PB_TRY(add_platforms(arguments, value));
    return arguments->build.is_one_of_several
               ? pb_fail_usage("this verb takes one platform; give --platform only that")
               : 0;
}

SETTER(set_executor)
{
    arguments->build.on_slurm = strcasecmp(value, "slurm") == 0;
    return arguments->build.on_slurm || strcasecmp(value, "local") == 0
               ? 0
               : pb_fail_usage("--executor takes local or slurm, not \"%s\"", value);
}

SETTER(add_secret)
{
    PB_AUTO(pb_strings) fields = pb_split(value, ",");
    const char *id = pb_env_get(&fields, "id");
    const char *path = pb_env_get(&fields, "src") ?: pb_env_get(&fields, "source");
    struct stat status;
    if (!id || !*id || !path || fields.count != 2U + pb_strings_has(&fields, "type=file"))
        return pb_fail_usage("--secret takes id=ID,src=FILE");
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return pb_fail_usage("the src of the secret %s is not a regular file", id);
    pb_env_set(&arguments->build.secrets, id, path);
    return 0;
}

SETTER(add_volume)
{
    return pb_volumes_add(&arguments->volumes, value);
}

SETTER(set_max_layer_size)
{
    PB_TRY(pb_parse_size(value, &arguments->build.max_layer_size));
    return arguments->build.max_layer_size < SMALLEST_LAYER_LIMIT
               ? pb_fail_usage("--max-layer-size is at least 1M")
               : 0;
}

SETTER(set_max_size)
{
    return pb_parse_size(value, &arguments->max_size);
}

SETTER(set_max_age)
{
    return pb_parse_age(value, &arguments->max_age);
}

SETTER(add_env)
{
    size_t length = strspn(value, PB_ALNUM "_");
    if (!length || value[length] != '=' || strchr(PB_DIGITS, *value))
        return pb_fail_usage("--env takes NAME=VALUE, with letters, digits and _ in the name");
    PB_AUTO_FREE char *name = pb_copy_n(value, length);
    pb_env_set(&arguments->node.env, name, value + length + 1);
    return 0;
}

SETTER(set_target)
{
    PB_AUTO_FREE char *plain = pb_path_inside(value);
    arguments->node.target = value;
    if (!pb_equal(plain, value) || !strchr(value, '/') || strchr(value, '/') != strrchr(value, '/'))
        return pb_fail_usage("--target takes GROUP/NAME, as in train/pretrain, not \"%s\"", value);
    return 0;
}

SETTER(set_format)
{
    arguments->node.format = strcasecmp(value, "sh") == 0       ? PB_FORMAT_SH
                             : strcasecmp(value, "dotenv") == 0 ? PB_FORMAT_DOTENV
                             : strcasecmp(value, "json") == 0   ? PB_FORMAT_JSON
                                                                : PB_NO_FORMAT;
    return arguments->node.format
               ? 0
               : pb_fail_usage("--format takes sh, dotenv or json, not \"%s\"", value);
}

SETTER(set_timeout)
{
    return pb_parse_duration(value, &arguments->node.timeout);
}

const pb_flag pb_flags[] = {
    {"recipe", "FILE", RECIPES, set_recipe, "the recipe: a file, or the name of a shipped one"},
    {"file", "FILE", PB_BUILD, set_file,
     "the Dockerfile, or - for stdin (default: CONTEXT/Dockerfile)", 'f'},
    {"file", "FILE", WITH_FILE & ~PB_BUILD, set_file, "a Dockerfile, in place of a recipe", 'f'},
    {"context", "DIR", WITH_FILE & ~PB_BUILD, set_context,
     "the folder that COPY reads (default: the Dockerfile's folder)"},
    {"tag", "REF", PB_BUILD, add_tag, "the image's name; repeatable", 't'},
    {"push", NULL, PB_BUILD, set_push, "push the image under each name given with -t"},
    {"output", "DEST", PB_BUILD, add_docker_output,
     "oci:DIR[:TAG], oci-archive:FILE, docker-archive:FILE,\n"
     "squashfs:FILE, docker://REF, local:DIR or rootfs:FILE for the\n"
     "files, or Docker's type=...; repeatable (default: oci:NAME.oci:TAG)",
     'o'},
    {"target", "STAGE", WITH_FILE | PB_IMAGE | PB_IMPORT, set_stage,
     "the Dockerfile's stage to build (default: the last)"},
    {"build-arg", "VAR=VALUE", WITH_FILE | PB_IMAGE, add_build_argument,
     "the value of a Dockerfile's ARG; repeatable"},
    {"build-context", "NAME=PLACE", WITH_FILE | PB_IMAGE, add_build_context,
     "the folder or image that NAME means in FROM or COPY; repeatable"},
    {"label", "NAME=VALUE", PB_BUILD, add_label, "a label for the image; repeatable"},
    {"network", "KIND", PB_BUILD | PB_PLAN, set_network,
     "the network for RUN: host (the default) or none"},
    {"add-host", "NAME:IP", PB_BUILD, add_host, "a line for RUN's /etc/hosts; repeatable"},
    {"no-cache", NULL, PB_BUILD, set_no_cache, "run every instruction again"},
    {"no-cache-filter", "STAGES", PB_BUILD, add_uncached,
     "run the instructions of these stages again"},
    {"secret", "id=ID,src=FILE", PB_BUILD, add_docker_secret,
     "a secret for RUN --mount=type=secret, or id=ID,env=VAR; repeatable"},
    {"ssh", "ID[=SOCKET]", IMAGE_WRITERS, add_agent,
     "an agent for RUN --mount=type=ssh, as in --ssh default; repeatable"},
    {"cache-from", "DEST", PB_BUILD, add_docker_cache_from,
     "read a shared cache: oci:DIR, docker://REF or Docker's type=..."},
    {"cache-to", "DEST", PB_BUILD, add_docker_cache_to,
     "publish each finished step to this shared cache; repeatable"},
    {"iidfile", "FILE", PB_BUILD, set_iidfile, "write the image's id to FILE"},
    {"metadata-file", "FILE", PB_BUILD, set_metadata_file,
     "write the image's digests and names to FILE, as JSON"},
    {"platform", "LIST", (IMAGES | PB_BUILD) & ~PB_RUN, add_platforms,
     "linux/amd64, linux/arm64, or both in one index (default: the host's)"},
    {"platform", "OS/ARCH", PB_RUN | VIEWERS | PB_VERIFY, set_platform,
     "linux/amd64 or linux/arm64 (default: the host's)"},
    {"hooks", "[=DIR]", PB_BUILD | PB_PLAN | PB_RUN, add_hooks,
     "add the shipped hooks, and those in DIR; repeatable"},
    {"arch", "LIST", PB_BUILD, set_arch,
     "verify the device code for these archs, as in gfx942,gfx950"},
    {"allow-ptx", NULL, PB_BUILD, set_dockerfile_allow_ptx,
     "accept PTX where there is no compiled code for an arch"},
    {"ignore", "PATTERN", PB_BUILD, add_unverified,
     "files that need no device code for every arch; repeatable"},
    {"pull", "[BOOL]", PB_BUILD, set_nothing,
     "changes nothing: a tag is looked up unless it is locked"},
    {"progress", "KIND", PB_BUILD, set_progress,
     "quiet hides RUN's output, which is otherwise printed\n"
     "when stderr is not a terminal"},
    {"quiet", NULL, PB_BUILD, set_quiet, "the same as --progress quiet", 'q'},
    {"builder", "NAME", PB_BUILD, set_nothing, "changes nothing: there is no daemon to choose"},
    {"allow", "RIGHT", PB_BUILD, set_nothing, "changes nothing: RUN may have the host's network"},
    {"shm-size", "SIZE", PB_BUILD, set_nothing,
     "changes nothing: /dev/shm may take half the memory"},
    {"ulimit", "LIMIT", PB_BUILD, warn_of_limit, "not applied: RUN has the limits of this shell"},
    {"memory", "SIZE", PB_BUILD, warn_of_limit, "not applied: RUN has the limits of this shell",
     'm'},
    {"force-rm", NULL, PB_BUILD, set_nothing, "changes nothing: no container is left behind"},
    {"rm", "[BOOL]", PB_BUILD, set_nothing, "changes nothing: no container is left behind"},
    {"load", NULL, PB_BUILD, set_load, "not supported; write a docker-archive: for `docker load`"},
    {"recipe", "FILE", PB_INIT, set_recipe, "the recipe to write (default: NAME.yaml)"},
    {"recipe", "FILE", PB_IMPORT, set_recipe, "the recipe to write (default: image.yaml)"},
    {"prefix", "DIR", PB_INSTALL, set_prefix, "the folder to install into"},
    {"ref", "REF", PB_INIT, set_ref, "the branch or tag (default: the default branch)"},
    {"base", "BASE", PB_INIT, set_base,
     "the base image (default: a Debian that suits the project)"},
    {"output", "DEST", PB_IMAGE | PB_PLAN, add_output,
     "oci:DIR[:TAG], oci-archive:FILE, docker-archive:FILE,\n"
     "squashfs:FILE, docker://REF, or local:DIR for the artifacts;\n"
     "repeatable (default: oci:NAME.oci:latest)"},
    {"step", "NAME", PB_RUN, set_step,
     "enter this component's build environment instead of the image;\n"
     "after a failed build, it is as the commands left it"},
    {"volume", "HOST:INSIDE", PB_RUN, add_volume,
     "mount a folder or file; add :ro for read-only; repeatable"},
    {"update", "[NAME]", PB_LOCK, add_update,
     "update the pin of NAME (a package, a component, base, packages\n"
     "or build_packages), or without NAME all pins; repeatable"},
    {"set", "VAR=VALUE", RECIPES, add_variable, "override one of the recipe's vars; repeatable"},
    {"arch", "LIST", RECIPES, set_arch, "override gpu.arch, as in gfx942,gfx950"},
    {"arch", "LIST", PB_INIT, set_arch, "the archs to build for, as in gfx942,gfx950"},
    {"arch", "LIST", PB_VERIFY, set_arch,
     "verify the device code for these archs, as in gfx942,gfx950"},
    {"arch", "LIST", PB_INSPECT, set_arch,
     "report how much device code pruning to these archs would drop"},
    {"allow-ptx", NULL, PB_VERIFY, set_allow_ptx,
     "accept PTX where there is no compiled code for an arch"},
    {"ignore", "PATTERN", PB_VERIFY, add_ignored,
     "files that need no device code for every arch; repeatable"},
    {"gpus", "[all]", BUILDS | PB_PLAN | PB_RUN, set_gpus,
     "give checks, tests and `run` the host's GPUs"},
    {"no-tests", NULL, BUILDS | PB_PLAN, set_no_tests, "skip the components' tests"},
    {"no-resume", NULL, BUILDS, set_no_resume, "discard the build trees that earlier builds kept"},
    {"no-resume", NULL, PB_RUN, set_no_resume,
     "start from fresh source, and not from a kept build tree"},
    {"report", "FILE", BUILDS | PB_BUILD | VIEWERS, add_report,
     "write a report as .md, .json or .html; repeatable"},
    {"jobs", "N", RECIPES | PB_BUILD, set_jobs,
     "how many steps run at once (default: by cores and memory)"},
    {"cache-dir", "DIR", ALL | CACHES | PB_DOCTOR, set_cache_dir,
     "the cache's folder (default: ~/.cache/primusbuild)"},
    {"isolation", "KIND", (RECIPES & ~PB_INSTALL) | PB_BUILD | PB_INIT | PB_IMPORT | PB_DOCTOR,
     set_isolation,
     "how steps are isolated: auto (the default), userns, or\n"
     "chroot for a container without privileges"},
    {"compression", "KIND", IMAGES | PB_BUILD, set_compression,
     "how layers are compressed: gzip (the default) or zstd"},
    {"locked", NULL, RECIPES | PB_BUILD, set_locked,
     "fail if the lock file lacks a pin or would change"},
    {"offline", NULL, ALL, set_offline, "use only what is in the cache"},
    {"tls-verify", "[BOOL]", ALL, set_tls_verify,
     "false allows any certificate, and plain HTTP, for registries"},
    {"json", NULL, BUILDS | PB_BUILD | PB_PLAN | PB_VERIFY | VIEWERS | CACHES | PB_DOCTOR, set_json,
     "print the result as one JSON object"},
    {"executor", "KIND", IMAGE_WRITERS, set_executor,
     "where steps run: local (the default), or slurm with --cache-to"},
    {"cache-from", "DEST", PB_IMAGE | PB_PLAN, add_cache_from,
     "read a shared cache: oci:DIR or docker://REF; repeatable"},
    {"cache-to", "DEST", PB_IMAGE, add_cache_to,
     "publish each finished step to this shared cache; repeatable"},
    {"cache-compilers", NULL, PB_IMAGE, set_cache_compilers,
     "also keep ccache's files in the shared cache"},
    {"secret", "id=ID,src=FILE", PB_IMAGE | PB_PLAN | PB_RUN, add_secret,
     "a secret for the components that list its ID; repeatable"},
    {"max-layer-size", "SIZE", IMAGE_WRITERS, set_max_layer_size,
     "split the build's own layers that exceed SIZE, as in 10G"},
    {"sbom", "FILE", IMAGE_WRITERS, set_sbom, "write an SPDX bill of materials"},
    {"provenance", "FILE", IMAGE_WRITERS, set_provenance, "write SLSA provenance"},
    {"sign", "KEY", IMAGE_WRITERS, set_signing_key, "sign each pushed image with this cosign key"},
    {"attest", NULL, PB_IMAGE, set_attest,
     "attach the SBOM and the provenance to each pushed image"},
    {"attest", "[type=KIND]", PB_BUILD, set_docker_attest,
     "attach the SBOM and the provenance to each pushed image"},
    {"build-arg", "VAR=VALUE", PB_IMPORT, add_variable, "the value of an ARG; repeatable"},
    {"context", "DIR", PB_IMPORT, set_context,
     "the folder that COPY reads (default: the Dockerfile's folder)"},
    {"max-size", "SIZE", PB_CACHE_GC, set_max_size,
     "remove the least recently used down to SIZE, as in 200G"},
    {"max-age", "TIME", PB_CACHE_GC, set_max_age,
     "remove what has not been used for TIME, as in 30d"},
    {"dry-run", NULL, PB_CACHE_GC, set_dry_run, "only report how much would be removed"},
    {"dir", "DIR", PB_HOOK_VERBS, add_hook_dir,
     "a folder of more hooks, each of which replaces an earlier\n"
     "hook of the same name; repeatable"},
    {"no-default-hooks", NULL, PB_HOOK_VERBS, set_no_defaults, "do not use the installed hooks"},
    {"skip", "HOOK", PB_HOOK_VERBS, add_skipped, "skip this hook, such as network; repeatable"},
    {"target", "GROUP/NAME", PB_HOOK_VERBS, set_target,
     "also use the hooks in this subfolder, as in train/pretrain"},
    {"env", "NAME=VALUE", PB_HOOK_VERBS, add_env,
     "set a variable, overriding every hook; repeatable"},
    {"sysroot", "DIR", PB_HOOK_VERBS | PB_HOOK_HEALTH | PB_BIND, set_sysroot,
     "read sys/ and proc/ below DIR instead of /"},
    {"timeout", "TIME", PB_HOOK_VERBS, set_timeout,
     "the time limit of each hook that sets none, as in 90s"},
    {"format", "KIND", PB_HOOK_RUN, set_format, "print the changes as sh, dotenv or json"},
    {"explain", NULL, PB_HOOK_RUN, set_explain, "say who set each variable, and why"},
    {"dry-run", NULL, PB_HOOK_RUN, set_dry_run, "run the hooks for COMMAND, but do not start it"},
    {"expect", "FILE", PB_HOOK_RUN | PB_HOOK_HEALTH, set_expect,
     "the hardware that the node must have\n"
     "(default: /etc/primusbuild/node.yaml)"},
    {"record", "FILE", PB_HOOK_HEALTH, set_record,
     "write this node's hardware to FILE, for use with --expect"},
    {"results", "DIR", PB_HOOK_RUN | PB_HOOK_HEALTH, set_results,
     "write the node's health into DIR, as JSON and for Prometheus"},
    {"sysfs-only", NULL, PB_HOOK_RUN | PB_HOOK_HEALTH, set_sysfs_only,
     "read only sysfs, and do not run nvidia-smi"},
    {"timeout", "TIME", PB_HOOK_HEALTH, set_timeout,
     "the time limit of each run of nvidia-smi (default: 20s)"},
    {"json", NULL, PB_HOOK_HEALTH, set_json, "print the result as one JSON object"},
    {"strict", NULL, PB_BIND, set_strict, "fail unless both CPUs and memory are bound"},
    {0},
};
