#include "build/packages/installed_python.h"

#include "build/config.h"
#include "build/packages/recipe_runner.h"

#include <ctype.h>
#include <fnmatch.h>

/* A copy that an earlier folder shadows is left out. */
static const char script[] =
    "import glob, os, sys\n"
    "first = {}\n"
    "for folder in filter(None, sys.path):\n"
    "    for path in sorted(glob.glob(glob.escape(folder) + '/*-*.dist-info')):\n"
    "        first.setdefault(os.path.basename(path).split('-')[0].lower(), path)\n"
    "for path in first.values():\n"
    "    print('!', os.path.realpath(path))\n";

pb_strings *pb_image_search_paths(const pb_build *build)
{
    PB_AUTO_JSON json_t *settings = NULL;
    if (pb_config_settings(build, &settings) < 0)
        return NULL;
    pb_strings *env = PB_POOL_NEW(build->pool, pb_strings);
    pb_pool_own_field(build->pool, &env->items);
    PB_JSON_EACH (variable, json_object_get(settings, "Env"))
        if (fnmatch("@(PATH|PYTHONPATH|PYTHONHOME|LD_LIBRARY_PATH|ROCM_PATH)=*",
                    json_string_value(variable), FNM_EXTMATCH) == 0)
            pb_strings_take(env, pb_pool_own(build->pool, pb_copy(json_string_value(variable))));
    return env;
}

int pb_installed_python_open(pb_runner *runner, pb_step *step, const pb_strings *env)
{
    PB_TRY(pb_runner_open(runner, step, &step->below));
    PB_EACH (variable, *env) {
        PB_AUTO_FREE char *name = pb_copy_n(*variable, strcspn(*variable, "="));
        pb_env_set(&runner->env, name, *variable + strlen(name) + 1);
    }
    return 0;
}

int pb_installed_python_list(pb_step *step, const pb_strings *env, pb_strings *folders)
{
    bool any = false;
    for (size_t i = 1; i < step->below.count; i++)
        any |= json_is_true(pb_record_get(step->below.items[i]->record, &pb_field_python));
    if (!any)
        return 0;
    PB_AUTO(pb_runner) runner = {0};
    PB_TRY(pb_installed_python_open(&runner, step, env));
    if (!pb_runner_has_program(&runner, "python3"))
        return 0;
    PB_AUTO(pb_buffer) output = {0};
    runner.capture = &output;
    /* -s skips root's own site-packages, since jobs seldom run as root. */
    PB_TRY(pb_runner_run(&runner, "the list of Python packages",
                         PB_ARGV("python3", "-s", "-c", script)));
    PB_AUTO(pb_strings) lines = pb_split(pb_buffer_text(&output), "\n");
    PB_EACH (line, lines)
        if (pb_after(*line, "! /"))
            pb_strings_add(folders, *line + strlen("! /"));
    return 0;
}

static bool has_written(const pb_step *owner, const char *folder)
{
    PB_EACH (tree, owner->trees) {
        PB_AUTO_FREE char *path = pb_path_join(*tree, folder);
        if (pb_is_directory(path))
            return true;
    }
    return false;
}

void pb_installed_python_claim(const pb_step *owner, pb_strings *folders, json_t *entry)
{
    for (size_t i = folders->count; i--;) {
        PB_AUTO_FREE char *folder = pb_copy(folders->items[i]);
        if (!has_written(owner, folder))
            continue;
        pb_strings_remove(folders, folder);
        *strrchr(folder, '.') = '\0';
        char *version = (char *)pb_path_name(folder), *name = strsep(&version, "-");
        for (char *c = name; *c; c++)
            *c = isalnum((unsigned char)*c) ? (char)tolower(*c) : '_';
        pb_json_set_text(pb_json_member(entry, "python", json_object()), name, version);
    }
}
