/* Runs a component's tests on top of its layer, and applies the failure budget. */
#include "build/checks/checks.h"
#include "build/packages/recipe_runner.h"

#include "build/checks/test_budget.h"
#include "build/checks/test_commands.h"
#include "build/component/ccache.h"
#include "build/component/phases.h"
#include "build/component/workspace.h"
#include "build/gpu_access.h"
#include "build/secrets.h"
#include "core/progress.h"

static const pb_component_step *built_of(const pb_step *step)
{
    return ((const pb_check_step *)step->detail)->component->detail;
}

static int find_or_rebuild_tree(pb_step *step, pb_build_tree *tree)
{
    const pb_step *component = ((const pb_check_step *)step->detail)->component;
    PB_TRY(pb_build_tree_open(tree, component));
    bool holds_secret = false;
    if (!pb_build_tree_is_complete(tree)) {
        pb_note("the build tree is gone, so it is built again");
        PB_AUTO(pb_runner) runner = {0};
        PB_TRY(pb_runner_open(&runner, step, &component->below));
        PB_TRY(pb_component_run_phases(component, &runner, tree, false));
        holds_secret = pb_secrets_are_in(&runner, tree->dir);
        pb_ccache_purge_secrets(component, &runner);
    }
    tree->keep = !holds_secret;
    return 0;
}

static int run_tests(pb_step *step)
{
    const pb_check_step *self = step->detail;
    const pb_component *component = built_of(step)->component;
    bool in_tree = component->test.build_tree;
    PB_AUTO(pb_build_tree) tree = {0};
    if (in_tree && (!component->keep_at.text || component->system == PB_CMAKE))
        PB_TRY(find_or_rebuild_tree(step, &tree));
    PB_AUTO(pb_runner) runner = {0};
    PB_TRY(pb_runner_open(&runner, step, &step->below));
    if (tree.dir)
        PB_TRY(pb_build_tree_share(&tree, &runner, PB_SHARE_UNDER_OVERLAY));
    if (!in_tree)
        PB_TRY(pb_workspace_write(self->component, &runner, false, false));
    PB_TRY(pb_workspace_set_environment(self->component, &runner, &self->env));
    runner.dir = pb_workspace_source(self->component, &runner, in_tree);
    pb_runner_default_env(&runner, "SOURCE_DIR", "%s", runner.dir);
    if (in_tree && component->system == PB_CMAKE)
        runner.dir = pb_workspace_objects(self->component, &runner);
    PB_TRY(pb_gpus_mount(&runner));
    return pb_test_run_commands(&runner, built_of(step), &self->commands);
}

static int make(pb_step *step)
{
    return pb_gpus_run_exclusively(step, run_tests);
}

/* The tests are in the source, which may change without changing the layer. */
static int describe(pb_step *step)
{
    pb_step_input(step, "component_key", "%s",
                  ((const pb_check_step *)step->detail)->component->key.text);
    return 0;
}

static int fetch(pb_step *step)
{
    return pb_component_fetch(((const pb_check_step *)step->detail)->component);
}

json_t *pb_test_step_summary(const pb_step *step, const json_t *record)
{
    return pb_test_summary(&built_of(step)->component->test,
                           pb_record_get(record, &pb_field_suites), step->build->gpus);
}

/* Failed tests run again if nothing has changed, but not if only the budget or exclusions have. */
static bool outdated(const pb_step *step, const json_t *record)
{
    PB_AUTO_JSON json_t *summary = pb_test_step_summary(step, record);
    return pb_equal(pb_record_text(record, &pb_field_failed_as), pb_json_digest(summary).text);
}

static int accept_results(pb_step *step)
{
    PB_AUTO_JSON json_t *summary = pb_test_step_summary(step, step->record);
    if (pb_test_budget_enforce(summary) < 0) {
        pb_error *error = pb_error_take();
        pb_record_set(step->record, &pb_field_failed_as, json_string(pb_json_digest(summary).text));
        pb_store_put_record(&step->build->store, &step->key, step->record);
        pb_error_raise(error);
        return step->log_path ? pb_hint("the whole log: %s", step->log_path) : -1;
    }
    int passed, failed, skipped, excluded, budget;
    json_unpack(summary, "{s:i, s:i, s:i, s:i, s:i}", "passed", &passed, "failed", &failed,
                "skipped", &skipped, "excluded", &excluded, "budget", &budget);
    if (built_of(step)->component->test.junit.count && (failed || step->status == PB_BUILT))
        pb_say("%s: %d passed, %d failed of a budget of %d, %d skipped, %d excluded", step->name,
               passed, failed, budget, skipped, excluded);
    return 0;
}

const pb_step_kind pb_test_kind = {describe,
                                   make,
                                   .fetch = fetch,
                                   .accept = accept_results,
                                   .outdated = outdated,
                                   .release = pb_check_step_release,
                                   .is_check = true};
