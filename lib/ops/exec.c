#include "ops/exec.h"

#include "build/secrets.h"
#include "core/progress.h"
#include "sandbox/stack.h"

static int run(pb_runner *runner, const pb_exec *exec)
{
    const pb_dockerfile_options *options = &runner->step->build->options->dockerfile;
    pb_strings_extend(&runner->env, (const char *const *)exec->env.items);
    PB_EACH (proxy, exec->proxies) {
        PB_AUTO_FREE char *name = pb_copy_n(*proxy, strcspn(*proxy, "="));
        pb_runner_default_env(runner, name, "%s", *proxy + strlen(name) + 1);
    }
    PB_TRY(pb_account_find(&runner->sandbox.stack, exec->user, &runner->account));
    if (!*(pb_env_get(&runner->env, "HOME") ?: ""))
        pb_env_set(&runner->env, "HOME", runner->account.home);
    PB_AUTO_FREE char *hosts = pb_strings_join(&options->hosts, "");
    runner->hosts = hosts;
    runner->dir = exec->dir;
    runner->network = exec->network;
    PB_AUTO(pb_mount_resources) resources = {0};
    PB_TRY(pb_mounts_prepare(runner, exec, &resources));
    return pb_runner_run(runner, "RUN", (const char *const *)exec->argv.items);
}

/* BuildKit leaves these mount points in an image that lacks them. */
static int keep_mount_points(const pb_sandbox *sandbox)
{
    for (const char *const *name = PB_ARGV("dev", "proc", "sys"); *name; name++) {
        if (pb_stack_has(&sandbox->stack, *name))
            continue;
        PB_AUTO_FREE char *path = pb_path_join(sandbox->upper, *name);
        if (mkdir(path, 0755) < 0 ? errno != EEXIST : chmod(path, 0755) < 0)
            return pb_fail_errno("cannot make %s", path);
    }
    return 0;
}

static int make(pb_step *step)
{
    PB_AUTO(pb_runner) runner = {0};
    PB_TRY(pb_runner_open_plain(&runner, step));
    PB_AUTO(pb_times) times = pb_snapshot_times(step);
    PB_TRY(run(&runner, step->detail));
    PB_TRY(keep_mount_points(&runner.sandbox));
    const char *upper = runner.sandbox.upper;
    PB_AUTO(pb_normal_form) form = {&(pb_layer_rules){.verbatim = true}};
    PB_TRY(pb_normal_form_apply(&form, upper, &runner.sandbox.stack));
    PB_TRY(pb_secrets_check_layer(&runner));
    PB_AUTO(pb_strings) sources = {0};
    PB_TRY(pb_times_scan(&times, upper) ?: pb_times_patch_bytecode(&times, upper, &sources));
    PB_TRY(pb_snapshot_pack(step, upper, &times, pb_normal_form_set_owner, &form));
    return pb_times_stamp(&times, upper, &sources) ?: pb_snapshot_keep(step, upper, false);
}

/* A secret's content is in no key, and a script's only as a digest. */
static void describe_mount(pb_step *step, const pb_mount *mount, size_t number)
{
    PB_AUTO_FREE char *name = pb_format("mount %zu", number);
    PB_AUTO(pb_hasher) all = {0};
    for (const char *const *text = PB_ARGV(mount->target ?: "", mount->id ?: "",
                                           mount->variable ?: "", mount->source ?: "");
         *text; text++)
        pb_hasher_printf(&all, "%s", *text);
    pb_hasher_printf(&all, "%d %zu %u %u %o %ju %d %d", mount->kind, mount->from.count, mount->uid,
                     mount->gid, mount->mode, (uintmax_t)mount->size, mount->is_read_only,
                     mount->is_required);
    pb_step_input(step, name, "%s", pb_hasher_finish(&all).text);
}

pb_step *pb_exec_add(pb_build *build, const char *name, const pb_steps *below, pb_exec *exec)
{
    static const pb_step_kind kind = {.make = make,
                                      .unpack = pb_snapshot_unpack,
                                      .outdated = pb_op_is_outdated,
                                      .can_be_remote = true};
    pb_step *step = pb_op_add(build, name, &kind, below, &exec->op);
    PB_AUTO(pb_hasher) command = {0};
    PB_EACH (word, exec->argv)
        pb_hasher_printf(&command, "%s", *word);
    pb_step_input(step, "command", "%s", pb_hasher_finish(&command).text);
    pb_step_input_env(step, &exec->env);
    pb_step_input(step, "dir", "%s", exec->dir);
    pb_step_input(step, "user", "%s", exec->user);
    pb_step_input(step, "network", "%s", exec->network ? "true" : "false");
    PB_EACH (mount, exec->mounts) {
        describe_mount(step, mount, mount - exec->mounts.items + 1);
        pb_steps_extend(&step->mounted, &mount->from);
    }
    pb_ops_will_read(&step->below);
    pb_ops_will_read(&step->mounted);
    return step;
}
