#include "build/component/phases.h"

#include "build/component/build_system.h"
#include "build/component/ccache.h"
#include "build/component/compiler_probe.h"
#include "build/component/failed_tree.h"
#include "build/component/failure.h"
#include "build/component/workspace.h"
#include "build/secrets.h"
#include "core/progress.h"
#include "sandbox/tmp.h"

static int remove_packages(pb_runner *runner, const char *command, const pb_texts *names)
{
    PB_AUTO(pb_strings) argv = pb_split(command, " ");
    PB_EACH (name, *names)
        pb_strings_add(&argv, name->text);
    PB_AUTO(pb_buffer) output = {0};
    runner->capture = &output;
    int result =
        names->count ? pb_runner_run(runner, "remove", (const char *const *)argv.items) : 0;
    runner->capture = NULL;
    PB_AUTO(pb_strings) lines = pb_split(pb_buffer_text(&output), "\n");
    PB_EACH (line, lines)
        if (strstr(*line, "is not installed") || strstr(*line, "isn't installed"))
            pb_note("remove: %s", *line);
    return result;
}

static int apply_removals(const pb_component *component, pb_runner *runner)
{
    if (runner->sandbox.on_host)
        return 0;
    PB_TRY(remove_packages(runner, "python3 -m pip uninstall --yes --", &component->remove.pip));
    return remove_packages(runner, "dpkg --purge --force-depends --", &component->remove.apt);
}

static int prepare(const pb_step *step, pb_runner *runner, bool is_interactive)
{
    const pb_component_step *self = step->detail;
    if (!is_interactive || step->build->options->secrets.count)
        PB_TRY(pb_secrets_mount(runner, self->component));
    PB_TRY(pb_workspace_write(step, runner, true, is_interactive));
    PB_TRY(pb_workspace_set_environment(step, runner, &self->env));
    PB_TRY(apply_removals(self->component, runner));
    return pb_ccache_share(step, runner);
}

int pb_component_enter(pb_step *step, pb_runner *runner)
{
    const pb_component_step *self = step->detail;
    PB_AUTO(pb_strings) exported = {0};
    PB_EACH (used, step->mounted)
        PB_TRY(pb_step_identify(*used));
    int has_failed = pb_failed_tree_enter(step, runner, &exported);
    if (has_failed <= 0)
        return has_failed ?: prepare(step, runner, true);
    runner->dir = pb_workspace_source(step, runner, true);
    PB_TRY(pb_workspace_set_environment(step, runner, &self->env));
    /* The failed tree's Makefiles refer to the ccache symlinks that this makes. */
    if (pb_ccache_route(step, runner) < 0)
        pb_error_clear();
    PB_EACH (variable, exported) {
        char *value = *variable, *name = strsep(&value, "=");
        pb_env_set(&runner->env, name, value ?: "");
    }
    bool is_apart = self->component->system == PB_CMAKE;
    pb_say("%s: this is the tree that failed%s%s; --no-resume opens fresh source", step->name,
           is_apart ? ", with its objects in " : "",
           is_apart ? pb_workspace_objects(step, runner) : "");
    return 0;
}

/* A build system's writes outside its tree and /tmp are discarded, since a resumed build would lack
 * them. */
static int compile(const pb_step *step, pb_runner *runner, pb_build_tree *tree)
{
    const pb_component_step *self = step->detail;
    bool known = self->component->system;
    runner->discard_changes = known && tree->resumable;
    PB_TRY(pb_build_tree_resume(tree, runner));
    if (known && tree->resumed && pb_build_tree_is_complete(tree))
        return 0;
    if (known && (!tree->resumed || tree->checkpoint.lost_configuration))
        PB_TRY(pb_build_system_run(step, runner, PB_CONFIGURE));
    PB_TRY(pb_build_tree_watch(tree, runner));
    int result = known ? pb_build_system_run(step, runner, PB_COMPILE)
                       : pb_script_run(&self->script, runner, PB_RUN, PB_RUN);
    pb_build_tree_stop_watching(tree, runner);
    return result;
}

static int run_phases(const pb_step *step, pb_runner *runner, pb_build_tree *tree, bool install)
{
    const pb_component_step *self = step->detail;
    const pb_component *component = self->component;
    if (!component->system && !component->resume) {
        PB_TRY(pb_compiler_probe(step, runner));
        PB_TRY(pb_ccache_route(step, runner));
        PB_TRY(pb_script_run(&self->script, runner, PB_PRE, PB_POST));
        return pb_build_tree_mark_complete(tree);
    }
    /* `pre` always runs on fresh source, because its variables and its changes to the image are
     * needed. */
    PB_TRY(pb_script_run(&self->script, runner, PB_PRE, PB_PRE));
    PB_TRY(pb_compiler_probe(step, runner));
    PB_TRY(pb_ccache_route(step, runner));
    PB_TRY(compile(step, runner, tree));
    runner->discard_changes = false;
    PB_TRY(pb_tmp_push_layer(&runner->sandbox, NULL));
    PB_TRY(pb_build_tree_mark_complete(tree));
    if (!install)
        return 0;
    PB_TRY(pb_build_tree_share(tree, runner, PB_SHARE_UNDER_OVERLAY));
    if (component->system)
        PB_TRY(pb_build_system_run(step, runner, PB_INSTALL));
    return pb_script_run(&self->script, runner, PB_POST, PB_POST);
}

int pb_component_run_phases(const pb_step *step, pb_runner *runner, pb_build_tree *tree,
                            bool install)
{
    if (!tree->dir)
        PB_TRY(pb_build_tree_open(tree, step));
    PB_TRY(pb_build_tree_reset(tree));
    PB_TRY(pb_build_tree_share(tree, runner, PB_SHARE_WRITABLE));
    PB_TRY(prepare(step, runner, false));
    PB_AUTO(pb_strings) prepared = {0};
    pb_strings_extend(&prepared, (const char *const *)runner->env.items);
    if (run_phases(step, runner, tree, install) == 0)
        return 0;
    bool can_resume = tree->resumable && tree->keep;
    bool is_kept = pb_failed_tree_keep(tree, runner, &prepared);
    return pb_explain_failure(step, runner, can_resume && tree->keep, is_kept);
}
