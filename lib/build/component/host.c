#include "build/component/host.h"

#include "build/component/component.h"
#include "build/component/phases.h"
#include "build/component/verification.h"
#include "build/packages/recipe_runner.h"
#include "core/progress.h"
#include "core/search_paths.h"
#include "gpu/device_code.h"
#include <fnmatch.h>

/* The user's variables that affect a build, and so enter its key. */
static const char keyed_variables[] =
    "@(PATH|LD_LIBRARY_PATH|LIBRARY_PATH|CPATH|PKG_CONFIG_PATH|CMAKE_PREFIX_PATH|PYTHONPATH|CC|CXX|"
    "FC|CPPFLAGS|CFLAGS|CXXFLAGS|LDFLAGS|CUDA_HOME|CUDA_PATH|CUDACXX|ROCM_PATH|HIPCXX|"
    "C_INCLUDE_PATH|CPLUS_INCLUDE_PATH|LD_RUN_PATH|AR|AS|LD|CPP|LIBS|FFLAGS|FCFLAGS|CUDAFLAGS|"
    "CUDAHOSTCXX|HIPFLAGS|NVCC_*_FLAGS|HIPCC_*_FLAGS_APPEND|CMAKE_ARGS|CMAKE_BUILD_TYPE|"
    "CMAKE_TOOLCHAIN_FILE|RUSTFLAGS)";

static bool is_keyed(const char *name)
{
    return fnmatch(keyed_variables, name, FNM_EXTMATCH) == 0;
}

void pb_host_complete_environment(pb_runner *runner)
{
    for (char **entry = environ; *entry; entry++) {
        PB_AUTO_FREE char *name = pb_copy_n(*entry, strcspn(*entry, "="));
        if (!is_keyed(name) && !pb_equal(name, "PWD") && getenv(name))
            pb_runner_default_env(runner, name, "%s", getenv(name));
    }
    const char *prefix = runner->step->build->recipe->prefix;
    PB_AUTO(pb_strings) paths = pb_prefix_search_paths(prefix);
    PB_EACH (entry, paths) {
        char *relative = *entry, *name = strsep(&relative, "=");
        PB_AUTO_FREE char *path = pb_path_join(prefix, relative);
        pb_runner_prepend_path(runner, name, path);
    }
}

/* Any other variable that the component's commands name enters the key too. */
static void describe_named_variables(pb_step *step)
{
    const pb_component_step *self = step->detail;
    PB_AUTO(pb_strings) named = {0};
    for (pb_phase phase = PB_PRE; phase <= PB_POST; phase++)
        PB_EACH (command, self->script.phases[phase])
            for (const char *at = *command; (at = strchr(at, '$'));) {
                at += 1 + (at[1] == '{');
                PB_AUTO_FREE char *name = pb_copy_n(at, strspn(at, PB_ALNUM "_"));
                if (getenv(name) && !is_keyed(name) && !pb_env_get(&self->env, name) &&
                    fnmatch("@(PWD|OLDPWD|JOBS|TMPDIR|_)", name, FNM_EXTMATCH) != 0)
                    pb_env_set(&named, name, getenv(name));
            }
    pb_step_input_env(step, &named);
}

static char *fingerprint(const struct stat *status)
{
    PB_AUTO_FREE char *content =
        S_ISDIR(status->st_mode)
            ? pb_copy("folder")
            : pb_format("%ju %jd %jd.%ld", (uintmax_t)status->st_ino, (intmax_t)status->st_size,
                        (intmax_t)status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
    return pb_format("%s, %o %u:%u", content, status->st_mode, status->st_uid, status->st_gid);
}

/* The first release's fingerprints end before the comma. */
static bool matches(const char *now, const char *stored)
{
    const char *rest = now && stored ? pb_after(now, stored) : NULL;
    return rest && (!*rest || *rest == ',');
}

static bool outdated(const pb_step *step, const json_t *record)
{
    const char *relative;
    json_t *stored;
    json_object_foreach (json_object_get(pb_record_get(record, &pb_field_installed), "files"),
                         relative, stored) {
        PB_AUTO_FREE char *path = pb_path_join(step->build->recipe->prefix, relative);
        struct stat status;
        PB_AUTO_FREE char *now = lstat(path, &status) == 0 ? fingerprint(&status) : NULL;
        if (!matches(now, json_string_value(stored)))
            return true;
    }
    return step->build->options->no_resume;
}

static json_t *files_of(const pb_steps *steps)
{
    json_t *all = json_object();
    PB_EACH (step, *steps)
        json_object_update(
            all, json_object_get(pb_record_get((*step)->record, &pb_field_installed), "files"));
    return all;
}

static int remove_unless_listed(const pb_entry *entry, void *files)
{
    if (json_object_get(files, entry->path))
        return 0;
    return pb_tree_remove_at(entry->parent, entry->name) < 0 ? -1 : PB_WALK_SKIP;
}

int pb_host_prune(const pb_build *build, const pb_steps *steps)
{
    PB_AUTO_JSON json_t *files = files_of(steps);
    PB_TRY(pb_make_directories(build->recipe->prefix));
    return pb_tree_walk(build->recipe->prefix, remove_unless_listed, NULL, files);
}

typedef struct {
    const json_t *before;
    json_t *added;
    pb_scan scan;
} inventory;

static int add_if_new(const pb_entry *entry, void *context)
{
    const inventory *self = context;
    PB_AUTO_FREE char *now = fingerprint(&entry->status);
    if (matches(now, pb_json_text(self->before, entry->path)))
        return 0;
    if (json_object_set_new(self->added, entry->path, json_string(now)) < 0)
        return pb_fail("the name of %s is not UTF-8; rename it under post", entry->path);
    if (!S_ISREG(entry->status.st_mode))
        return 0;
    PB_AUTO_CLOSE int fd = pb_entry_open(entry);
    PB_TRY(fd);
    return pb_scan_file(&self->scan, fd, entry->path);
}

static int make(pb_step *step)
{
    const pb_component *component = ((const pb_component_step *)step->detail)->component;
    PB_TRY(pb_host_prune(step->build, &step->below));
    PB_AUTO(pb_build_tree) tree = {0};
    PB_AUTO(pb_runner) runner = {0};
    PB_TRY(pb_runner_open(&runner, step, &step->below));
    PB_TRY(pb_component_run_phases(step, &runner, &tree, true));
    tree.keep = component->test.build_tree;
    PB_AUTO_JSON json_t *before = files_of(&step->below);
    json_t *installed = pb_record_member(step->record, &pb_field_installed);
    pb_json_set_text(installed, "key", step->key.text);
    inventory self = {before,
                      pb_json_member(installed, "files", json_object()),
                      {pb_record_member(step->record, &pb_field_device_code)}};
    return pb_tree_walk(step->build->recipe->prefix, add_if_new, NULL, &self);
}

int pb_host_is_current(pb_build *build, bool *current)
{
    *current = true;
    for (size_t i = 0; *current && i < build->components.count; i++) {
        PB_TRY(pb_step_look_up(build->components.items[i]));
        *current = build->components.items[i]->status == PB_CACHED;
    }
    return 0;
}

/* A module of an earlier install may be loaded, and the build must not see that. */
static char *without_own_paths(const char *value, const char *installed)
{
    PB_AUTO(pb_strings) parts = pb_split(value, ":");
    PB_AUTO(pb_strings) kept = {0};
    PB_EACH (part, parts)
        if (!pb_path_within(*part, installed))
            pb_strings_add(&kept, *part);
    return kept.count == parts.count ? pb_copy(value) : pb_strings_join(&kept, ":");
}

int pb_host_add_steps(pb_build *build, const pb_source_sets *sources,
                      int (*check_also)(pb_step *trial))
{
    static const pb_step_kind kind = {pb_component_describe,       make,
                                      .fetch = pb_component_fetch, .accept = pb_component_verify,
                                      .outdated = outdated,        .release = pb_component_release};
    for (char **entry = environ; *entry; entry++) {
        PB_AUTO_FREE char *name = pb_copy_n(*entry, strcspn(*entry, "="));
        PB_AUTO_FREE char *value = without_own_paths(is_keyed(name) ? getenv(name) ?: "" : "",
                                                     build->options->installed_at);
        if (*value)
            pb_env_set(&build->base_env, name, value);
    }
    PB_EACH (set, *sources) {
        PB_TRY(pb_component_check(build, set->component, check_also));
        PB_TRY(pb_component_add_as(build, set, &kind, &build->components));
        describe_named_variables(build->components.items[build->components.count - 1]);
    }
    return 0;
}
