#include "build/files/plans.h"

#include "build/files/files.h"
#include "core/process.h"

#define PLANS_FOLDER "/usr/local/share/primuscomm/plans/"

static int verify(const pb_build *build, pb_text place)
{
    if (!pb_file_exists(place.text))
        return pb_fail_at(place.at, "there is no %s; a path is relative to the recipe", place.text);
    const char *ending = strrchr(pb_path_name(place.text), '.') ?: "";
    if (pb_equal(pb_path_name(place.text), "tuning.tsv"))
        return 0;
    if (!pb_is_directory(place.text) && strcasecmp(ending, ".json") != 0)
        return pb_fail_at(place.at,
                          "%s would not be found in the image; a plan's name ends in .json",
                          place.text);
    PB_AUTO_FREE char *path = pb_format("%s%s", *place.text == '-' ? "./" : "", place.text);
    PB_AUTO(pb_buffer) said = {0};
    int status = pb_process_run(&(pb_command){
        PB_ARGV(build->options->comm_program, "plan", "verify", path), .output = &said});
    if (status <= 0)
        return status;
    return pb_fail("%s does not pass `comm plan verify`", place.text),
           pb_hint("%s", pb_buffer_text(&said)), pb_hint_place(place.at);
}

int pb_plans_check(const pb_build *build)
{
    PB_EACH (place, build->recipe->plans)
        PB_TRY(verify(build, *place));
    return 0;
}

int pb_plans_add(pb_build *build, const pb_steps *packages)
{
    pb_file_entries *entries = PB_POOL_NEW(build->pool, pb_file_entries);
    pb_pool_own_field(build->pool, &entries->items);
    PB_EACH (place, build->recipe->plans)
        PB_PUSH(*entries, (pb_file_entry){*place, {PLANS_FOLDER, place->at}, .mode = -1});
    PB_AUTO(pb_steps) below = {0};
    pb_steps_extend(&below, packages);
    pb_steps_extend(&below, &build->shipped_components);
    pb_files *files;
    return pb_files_add(build, "plans:files", entries, &below, NULL, &files);
}
