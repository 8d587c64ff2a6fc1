#include "build/base.h"
#include "build/own_files.h"
#include "build/shared_cache.h"
#include "core/progress.h"

void pb_build_free(pb_build *build)
{
    PB_EACH (step, build->steps)
        pb_step_free(*step);
    PB_EACH (step, build->drafts)
        pb_step_free(*step);
    PB_EACH (step, build->parts)
        pb_step_free(*step);
    pb_own_files_stamp(build);
    pb_steps_release(&build->parts);
    pb_steps_release(&build->drafts);
    pb_steps_release(&build->steps);
    pb_steps_release(&build->shipped);
    pb_steps_release(&build->scheduled);
    pb_steps_release(&build->components);
    pb_steps_release(&build->shipped_components);
    json_decref(build->gpus);
    json_decref(build->shipped_versions);
    pb_strings_release(&build->base_env);
    PB_EACH (base, build->bases)
        pb_base_release(*base);
    free(build->bases.items);
    pb_shared_caches_release(build);
    pb_strings_release(&build->own_files);
    PB_EACH (output, build->outputs)
        pb_strings_release(&output->more_tags);
    free(build->outputs.items);
    pb_arch_list_release(&build->arch);
    pb_lock_cleanup(&build->lock);
    pb_store_release(&build->store);
    pb_pool_free(build->pool);
    free(build);
}

int pb_build_fetch(pb_build *build)
{
    PB_EACH (step, build->steps)
        if ((*step)->kind->fetch && (*step)->kind->fetch(*step) < 0)
            return pb_error_attribute((*step)->name);
    return 0;
}

void pb_builds_select(pb_builds *builds, pb_build *build)
{
    builds->current = build;
    if (builds->count > 1)
        pb_say("platform: %s", build->platform->name);
}

json_t *pb_build_step_statuses(const pb_build *build)
{
    static const char *const statuses[] = {"skipped", "cached", "built", "failed"};
    json_t *steps = json_array();
    PB_EACH (step, build->steps)
        json_array_append_new(steps, json_pack("{s:s, s:s, s:f}", "name", (*step)->name, "status",
                                               statuses[(*step)->status], "seconds",
                                               (double)(int64_t)((*step)->seconds * 1000) / 1000));
    return steps;
}

bool pb_build_can_recover(pb_build *build, pb_strings *distrusted)
{
    static int repairs_left = 16; /* a failing disk could damage each new copy too */
    if (!pb_store_removed_damaged_blob() || repairs_left-- <= 0)
        return pb_shared_cache_distrust_lost(build, distrusted);
    if (*pb_error_message())
        pb_say("cache: warning: %s", pb_error_message());
    pb_error_clear();
    pb_say("cache: trying again");
    return true;
}

int pb_build_failure(pb_build *build)
{
    if (*pb_error_message())
        build->error = pb_build_text(build, "%s", pb_error_message());
    return *pb_error_message() || !build->solver.exit_code ? pb_error_report()
                                                           : build->solver.exit_code;
}
