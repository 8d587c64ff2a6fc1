/*
 * Where execution plans and the tuning table are found. The library and the program `primuscomm`
 * share this.
 *
 * A returned string is a constant, the caller's buffer, or borrowed from the environment.
 */
#pragma once

#include "../src/error.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>

#define TUNING_HEADING "primuscomm tuning 1"

static inline int plan_is_json_file(const struct dirent *entry)
{
    return *entry->d_name != '.' && strcasecmp(strrchr(entry->d_name, '.') ?: "", ".json") == 0;
}

/* Files and folders, with colons between them. */
static inline const char *plan_search_path(void)
{
    return getenv(comm_setting_variable(SETTING_PLANS)) ?: "/usr/local/share/primuscomm/plans";
}

static inline const char *plan_tuning_path(char path[PATH_MAX])
{
    const char *plans = plan_search_path();
    int length = (int)strcspn(plans, ":");
    if (length > 5 && strncasecmp(plans + length - 5, ".json", 5) == 0)
        while (length && plans[length - 1] != '/')
            length--;
    snprintf(path, PATH_MAX, "%.*s%stuning.tsv", length, plans, length ? "/" : "");
    return comm_setting(SETTING_TUNING) ?: path;
}

/* The columns of a row before its size. */
static inline const char *plan_tuning_key(const char *collective, const primuscomm_group *group,
                                          bool in_place, bool on_gpu, char key[64])
{
    snprintf(key, 64, "%s\t%d\t%d\t%s\t%s", collective, primuscomm_size(group),
             primuscomm_ranks_per_node(group), in_place ? "in-place" : "out-of-place",
             on_gpu ? "gpu" : "cpu");
    return key;
}
