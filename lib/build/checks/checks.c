#include "build/checks/checks.h"

#include "build/checks/test_budget.h"
#include "build/component/component.h"
#include "build/component/host.h"
#include "build/environment.h"
#include "build/gpu_access.h"
#include "build/packages/recipe_runner.h"

void pb_check_step_release(void *detail)
{
    pb_check_step *self = detail;
    pb_strings_release(&self->commands);
    pb_strings_release(&self->env);
}

static int run_checks(pb_step *step)
{
    const pb_check_step *self = step->detail;
    const pb_component_step *built = self->component->detail;
    PB_AUTO(pb_runner) runner = {0};
    PB_TRY(pb_runner_open(&runner, step, &step->below));
    pb_strings_release(&runner.env);
    pb_strings_extend(&runner.env, (const char *const *)self->env.items);
    if (runner.sandbox.on_host) {
        pb_host_complete_environment(&runner);
        runner.dir = pb_runner_inside(&runner, "");
    }
    PB_TRY(pb_gpus_mount(&runner));
    PB_EACH (command, self->commands) {
        int status = pb_script_try(&built->script, &runner, *command);
        PB_TRY(status);
        if (status == 0)
            continue;
        (void)pb_runner_failure(&runner, "the check", status);
        (void)pb_hint_place(built->component->check.items[command - self->commands.items].at);
        return runner.sandbox.on_host ? -1
                                      : pb_hint("checks see the image as it ships, without build "
                                                "packages; `primusbuild run` opens it");
    }
    return 0;
}

static int make_checks(pb_step *step)
{
    return pb_gpus_run_exclusively(step, run_checks);
}

static int describe_check(pb_step *step)
{
    pb_check_step *self = step->detail;
    const pb_build *build = step->build;
    const pb_component_step *built = self->component->detail;
    self->env = pb_environment_for_steps(build);
    PB_TRY(pb_environment_apply_exports(build, &build->recipe->shipped, &self->env));
    PB_TRY(pb_environment_apply(build, &build->arch, &build->recipe->env, &self->env));
    return pb_commands_describe(&built->component->check, &built->arch, step, "commands",
                                &self->commands);
}

static int describe_test(pb_step *step)
{
    pb_check_step *self = step->detail;
    const pb_component_step *built = self->component->detail;
    const pb_test *test = &built->component->test;
    pb_strings_extend(&self->env, (const char *const *)built->env.items);
    PB_TRY(pb_environment_apply(step->build, &built->arch, &built->component->exports, &self->env));
    PB_TRY(pb_environment_apply(step->build, &built->arch, &test->env, &self->env));
    PB_EACH (pattern, test->junit)
        pb_step_input(step, pb_build_text(step->build, "junit %s", pattern->text), "true");
    pb_step_input(step, "build_tree", "%s", test->build_tree ? "true" : "false");
    PB_TRY(pb_test_budget_validate(test));
    return pb_commands_describe(&test->run, &built->arch, step, "commands", &self->commands);
}

int pb_checks_validate(pb_step *component)
{
    int (*const describers[])(pb_step *) = {describe_check, describe_test};
    for (size_t i = 0; i < PB_COUNT(describers); i++) {
        PB_AUTO(pb_check_step) trial = {component};
        PB_TRY(describers[i](
            &(pb_step){component->build, .detail = &trial, .inputs = component->inputs}));
    }
    return 0;
}

static int add_step(pb_step *component, const char *label, const pb_step_kind *kind,
                    const pb_steps *below, int (*describe)(pb_step *step))
{
    pb_build *build = component->build;
    const char *name = pb_build_text(build, "%s:%s", component->name, label);
    pb_step *step = pb_step_new(build, name, kind, below, false);
    pb_check_step *self = step->detail = PB_POOL_NEW(build->pool, pb_check_step);
    self->component = component;
    PB_TRY(describe(step));
    pb_step_input_env(step, &self->env);
    pb_gpus_describe(step);
    pb_json_set_text(step->inputs, "shell", pb_json_text(component->inputs, "shell"));
    return 0;
}

int pb_checks_add(pb_build *build)
{
    static const pb_step_kind check_kind = {
        .make = make_checks, .release = pb_check_step_release, .is_check = true};
    /* Checks are quick, so they come before the tests. */
    PB_EACH (step, build->components)
        if (((pb_component_step *)(*step)->detail)->component->check.count &&
            !build->options->no_checks)
            PB_TRY(add_step(*step, "check", &check_kind, &build->shipped, describe_check));
    PB_EACH (step, build->components) {
        if (!((pb_component_step *)(*step)->detail)->component->test.run.count ||
            build->options->no_tests)
            continue;
        PB_AUTO(pb_steps) below = {0};
        pb_steps_extend(&below, pb_build_is_on_host(build) ? &build->shipped : &(*step)->below);
        if (!pb_build_is_on_host(build))
            PB_PUSH(below, *step);
        PB_TRY(add_step(*step, "test", &pb_test_kind, &below, describe_test));
    }
    return 0;
}
