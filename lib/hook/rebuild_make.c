#include "hook/rebuild.h"

#include "core/process.h"
#include "core/search_paths.h"
#include "core/tree.h"
#include "gpu/device_code.h"
#include "gpu/verdict.h"
#include "hook/job.h"
#include "hook/watchdog.h"
#include "recipe/template.h"

enum { TAIL_LINES = 15 };

static int read_line(char *line, size_t size, void *context)
{
    pb_rebuild *self = context;
    char *public = pb_mask(&self->node->masker, line);
    if (self->log)
        fprintf(self->log, "%s\n", public);
    if (self->tail.count == TAIL_LINES) {
        free(self->tail.items[0]);
        memmove(self->tail.items, self->tail.items + 1, self->tail.count-- * sizeof(char *));
    }
    pb_strings_take(&self->tail, public);
    return 0;
}

int pb_rebuild_try(pb_rebuild *self, const char *dir, const pb_strings *env,
                   const char *const *argv)
{
    pb_strings_release(&self->tail);
    return pb_child_run(&(pb_child){argv, env, dir, read_line, self});
}

int pb_rebuild_run(pb_rebuild *self, const char *what, const char *dir, const pb_strings *env,
                   const char *const *argv)
{
    int status = pb_rebuild_try(self, dir, env, argv);
    if (status <= 0)
        return status;
    (void)pb_fail("%s failed with exit status %d", what, status);
    PB_EACH (line, self->tail)
        (void)pb_hint("| %s", pb_node_redact(self->node, *line));
    return self->log ? pb_hint("the whole log is %s/log", self->dir) : -1;
}

static int look_up(const char *name, pb_strings *values, const void *arch)
{
    return pb_arch_list_spell(arch, pb_after(name, "arch.") ?: "", values)
               ? 0
               : pb_fail("%s has no value at launch", name);
}

int pb_rebuild_expand(const pb_rebuild *self, const char *given, const char **text)
{
    pb_template_scope scope = {&(pb_recipe){.prefix = self->prefix}, look_up, &self->arch};
    char *result;
    PB_TRY(pb_template_expand(&scope, (pb_text){given ?: "", {self->kit}}, &result));
    *text = pb_pool_own(self->node->pool, result);
    return 0;
}

static void put_in_front(pb_strings *env, const char *name, const char *folder)
{
    const char *old = pb_env_get(env, name) ?: pb_getenv(name);
    PB_AUTO_FREE char *value = pb_format("%s%s%s", folder, old ? ":" : "", old ?: "");
    pb_env_set(env, name, value);
}

static int set_environment(const pb_rebuild *self, pb_strings *env)
{
    uint64_t per_job = json_integer_value(json_object_get(self->build_json, "memory_per_job"));
    uint64_t jobs = PB_MIN((uint64_t)pb_core_count(), pb_memory_limit() / PB_MAX(per_job, 1));
    for (const char *const *name = PB_ARGV("JOBS", "MAX_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL"); *name;
         name++)
        pb_strings_addf(env, "%s=%ju", *name, (uintmax_t)PB_MAX(jobs, 1));
    pb_env_set(env, "PREFIX", self->prefix);
    pb_strings_addf(env, "OBJECTS=%s/work/objects", self->dir);
    pb_prefix_set_pip_env(env, self->prefix);
    pb_arch_list_export(&self->arch, env);
    PB_JSON_EACH (setting, json_object_get(self->build_json, "env")) {
        const char *value;
        PB_TRY(pb_rebuild_expand(self, pb_json_text(setting, "value"), &value));
        pb_env_set(env, pb_json_text(setting, "name"), value);
    }
    const char *cuda = pb_node_text(self->node, "%s/cuda", self->kit);
    if (!pb_is_directory(cuda) || pb_env_get(env, "CUDA_HOME"))
        return 0;
    pb_env_set(env, "CUDA_HOME", cuda);
    put_in_front(env, "PATH", pb_node_text(self->node, "%s/bin", cuda));
    put_in_front(env, "LIBRARY_PATH", pb_node_text(self->node, "%s/lib64", cuda));
    return 0;
}

static int run_script(pb_rebuild *self, const char *source)
{
    PB_AUTO(pb_strings) env = {0};
    PB_TRY(set_environment(self, &env));
    PB_AUTO(pb_strings) argv = pb_json_to_strings(json_object_get(self->build_json, "shell"));
    if (!argv.count)
        argv = pb_split(pb_node_find_program(self->node, "bash") ? "bash -eo pipefail -c"
                                                                 : "/bin/sh -e -c",
                        " ");
    const char *script, *subdir = pb_json_text(self->build_json, "subdir") ?: "";
    PB_TRY(pb_rebuild_expand(self, pb_json_text(self->build_json, "script"), &script));
    pb_strings_extend(&argv, PB_ARGV(script, self->name));
    const char *line;
    PB_TRY(pb_rebuild_expand(self, pb_json_text(self->build_json, "option_line"), &line));
    PB_AUTO(pb_strings) words = pb_split(line, " \t\n");
    pb_strings_extend(&argv, (const char *const *)words.items);
    PB_JSON_EACH (option, json_object_get(self->build_json, "options")) {
        const char *word;
        PB_TRY(pb_rebuild_expand(self, json_string_value(option), &word));
        pb_strings_add(&argv, word);
    }
    return pb_rebuild_run(self, "the build", pb_node_text(self->node, "%s/%s", source, subdir),
                          &env, (const char *const *)argv.items);
}

static int verify(const pb_rebuild *self)
{
    if (pb_directory_is_empty(self->prefix))
        return pb_fail("it installed nothing under $PREFIX"),
               pb_hint("a component that is rebuilt must name no fixed folder such as /usr/local");
    const json_t *given = json_object_get(self->build_json, "device_code");
    PB_AUTO(pb_verdict_rules)
    rules = {&self->arch, pb_json_to_strings(json_object_get(given, "ignore")),
             json_is_true(json_object_get(given, "allow_ptx")),
             json_is_true(json_object_get(given, "required"))};
    PB_AUTO_JSON json_t *files = json_array();
    /* The files are named as if under /usr/local, because the patterns in `ignore` are written for
     * that. */
    PB_TRY(pb_scan_tree(&(pb_scan){files}, self->prefix, "/usr/local"));
    PB_AUTO_JSON json_t *verdict = pb_verdict_new(files, &rules);
    PB_AUTO(pb_strings) faults = {0};
    pb_verdict_faults(verdict, &faults);
    return faults.count ? pb_fail("%s", faults.items[0]) : 0;
}

int pb_rebuild_make(pb_rebuild *self)
{
    const char *work = pb_node_text(self->node, "%s/work", self->dir);
    const char *source = pb_node_text(self->node, "%s/source", work);
    PB_TRY(pb_tree_remove(self->dir));
    PB_TRY(pb_make_directories(self->prefix));
    PB_TRY(pb_make_directories(work));
    if (!(self->log = fopen(pb_node_text(self->node, "%s/log", self->dir), "we")))
        return pb_fail_errno("cannot write a log in %s", self->dir);
    setlinebuf(self->log);
    PB_TRY(pb_rebuild_write_source(self, source));
    PB_TRY(run_script(self, source));
    PB_TRY(verify(self));
    return pb_tree_remove(work);
}
