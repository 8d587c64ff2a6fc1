/* Looks for a shared library in the places where the image's programs would. */
#include "build/stack/survey.h"

#include "sandbox/stack.h"

#include <fnmatch.h>

static void offer(const pb_survey *survey, const char *path, const char *pattern, char **best)
{
    if (fnmatch(pattern, pb_path_name(path), 0) != 0)
        return;
    PB_AUTO_FREE char *resolved = NULL;
    PB_AUTO_FREE char *on_host = pb_stack_find(&survey->stack, path, &resolved);
    struct stat status;
    if (!on_host || lstat(on_host, &status) < 0 || !S_ISREG(status.st_mode) ||
        (*best && strverscmp(pb_path_name(resolved), pb_path_name(*best)) <= 0))
        return;
    free(*best);
    *best = pb_format("/%s", resolved);
}

static char *newest_in(const pb_survey *survey, const pb_strings *folders, const char *pattern)
{
    char *best = NULL;
    PB_EACH (folder, *folders) {
        PB_AUTO(pb_strings) names = {0};
        if (pb_stack_list_at(&survey->stack, *folder, &names) < 0)
            pb_error_clear();
        PB_EACH (name, names) {
            PB_AUTO_FREE char *path = pb_path_join(*folder, *name);
            offer(survey, path, pattern, &best);
        }
    }
    return best;
}

static void add_configured_folders(const pb_strings *stack, pb_strings *folders)
{
    PB_AUTO(pb_strings) names = {0};
    pb_stack_list_at(stack, "/etc/ld.so.conf.d", &names);
    PB_EACH (name, names) {
        PB_AUTO_FREE char *path = pb_path_join("/etc/ld.so.conf.d", *name);
        PB_AUTO(pb_buffer) text = {0};
        pb_stack_read(stack, path, &text);
        PB_AUTO(pb_strings) lines = pb_split(pb_buffer_text(&text), "\r\n");
        PB_EACH (line, lines)
            if (**line == '/' && pb_ends_with(*name, ".conf"))
                pb_strings_add(folders, pb_trim(*line));
    }
    pb_error_clear();
}

char *pb_survey_find_system_library(const pb_survey *survey, const char *pattern)
{
    const pb_strings *env = survey->step->survey_env;
    PB_AUTO(pb_strings) folders = pb_split(pb_env_get(env, "LD_LIBRARY_PATH") ?: "", ":");
    pb_strings_addf(&folders, "%s/lib", pb_env_get(env, "ROCM_PATH") ?: "/opt/rocm");
    add_configured_folders(&survey->stack, &folders);
    pb_strings_extend(&folders, PB_ARGV("/usr/local/cuda/lib64", "/usr/local/lib",
                                        "/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu",
                                        "/usr/lib64", "/usr/lib"));
    return newest_in(survey, &folders, pattern);
}

char *pb_survey_find_library(const pb_survey *survey, const char *pattern)
{
    char *best = NULL;
    PB_JSON_EACH (path, json_object_get(survey->torch, "loaded"))
        offer(survey, json_string_value(path) ?: "", pattern, &best);
    PB_AUTO(pb_strings) folders = pb_json_to_strings(json_object_get(survey->torch, "libraries"));
    return best ?: newest_in(survey, &folders, pattern) ?: pb_survey_find_system_library(survey, pattern);
}
