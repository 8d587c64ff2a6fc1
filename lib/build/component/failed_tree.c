#include "build/component/failed_tree.h"

#include "build/component/workspace.h"
#include "core/progress.h"
#include "sandbox/stack.h"
#include "source/url.h"

#include "build/secrets.h"
#include <sys/file.h>

#define VARIABLES PB_FAILURE_FOLDER "/variables.json"
#define DPKG_STATUS "var/lib/dpkg/status"

/* The cache keeps {"folder": the tree's folder, "key": the tree's key} under this key. */
static pb_digest failure_key(const pb_step *step)
{
    PB_AUTO_FREE char *text = pb_format("last failure %s", pb_build_tree_family(step).text);
    return pb_digest_of_text(text);
}

/* Only variables that the commands set are kept. The others are set again for each runner, and may
 * hold a proxy's password. */
static json_t *variables_of_commands(const pb_runner *runner, const pb_strings *prepared)
{
    json_t *variables = json_array();
    PB_EACH (variable, runner->env) {
        PB_AUTO(pb_buffer) public = {0};
        pb_url_redact_into(&public, *variable, strlen(*variable));
        pb_secrets_mask(runner, &public);
        if (!pb_strings_has(prepared, *variable) && pb_equal(public.data, *variable))
            json_array_append_new(variables, json_string(*variable));
    }
    return variables;
}

static int save(const pb_build_tree *tree, pb_runner *runner, const pb_strings *prepared)
{
    const pb_step *step = tree->component;
    PB_AUTO_FREE char *dir = pb_path_join(tree->dir, PB_FAILURE_FOLDER);
    PB_TRY(pb_sandbox_move_changes(&runner->sandbox, dir));
    PB_AUTO_JSON json_t *variables = variables_of_commands(runner, prepared);
    PB_AUTO_FREE char *path = pb_path_join(tree->dir, VARIABLES);
    PB_TRY(pb_json_write(path, variables));
    PB_AUTO_JSON json_t *failure = json_pack("{s:s, s:s}", "folder", pb_path_name(tree->dir), "key",
                                             pb_build_tree_key(step).text);
    pb_digest key = failure_key(step);
    return pb_store_put_record(&step->build->store, &key, failure);
}

bool pb_failed_tree_keep(pb_build_tree *tree, pb_runner *runner, const pb_strings *prepared)
{
    if (runner->sandbox.on_host)
        return false;
    pb_error *pending = pb_error_take();
    bool kept = save(tree, runner, prepared) == 0;
    if (!kept)
        pb_warn("its failed tree cannot be kept: %s", pb_error_message());
    tree->keep = (tree->keep || kept) && !pb_secrets_are_in(runner, tree->dir);
    pb_error_raise(pending);
    return kept && tree->keep;
}

/* Returns NULL unless the failed tree still exists. */
static json_t *last_failure(const pb_step *step, char **dir)
{
    pb_digest key = failure_key(step);
    PB_AUTO_JSON json_t *failure = pb_store_get_record(&step->build->store, &key);
    *dir = pb_store_build_path(&step->build->store, pb_json_text(failure, "folder") ?: "");
    PB_AUTO_FREE char *variables = pb_path_join(*dir, VARIABLES);
    return pb_file_exists(variables) ? PB_STEAL(failure) : NULL;
}

static int mount_into(pb_runner *runner, const char *dir)
{
    PB_AUTO_FREE char *changes = pb_path_join(dir, PB_FAILURE_FOLDER);
    PB_AUTO_FREE char *tree = pb_path_join(dir, PB_TREE_FOLDER);
    pb_sandbox *sandbox = &runner->sandbox;
    PB_TRY(pb_sandbox_start_from(sandbox, changes));
    /* The dpkg status that every runner gets would hide the one that the commands wrote. */
    PB_AUTO_FREE char *status = pb_path_join(sandbox->injected, DPKG_STATUS);
    if (pb_stack_has(&(pb_strings){&sandbox->stack.items[sandbox->stack.count - 1], 1},
                     DPKG_STATUS))
        PB_TRY(pb_tree_remove(status));
    return pb_sandbox_share(sandbox, &(pb_share){PB_BUILD_FOLDER, tree, PB_SHARE_UNDER_OVERLAY});
}

int pb_failed_tree_enter(pb_step *step, pb_runner *runner, pb_strings *env)
{
    PB_AUTO_FREE char *dir = NULL;
    PB_AUTO_JSON json_t *failure = last_failure(step, &dir);
    if (!failure || step->build->options->no_resume)
        return 0;
    pb_step_input_layers(step);
    if (!pb_equal(pb_json_text(failure, "key"), pb_build_tree_key(step).text))
        return pb_say("%s: its inputs have changed since it failed, so this is fresh source",
                      step->name),
               0;
    /* A shared lock lets several users open the tree at once, and keeps a new build from deleting
     * it. */
    PB_AUTO_FREE char *owner = pb_path_join(dir, "owner");
    PB_AUTO_FREE char *path = pb_path_join(dir, VARIABLES);
    PB_AUTO_CLOSE int lock = open(owner, O_RDONLY | O_CLOEXEC);
    PB_AUTO_JSON json_t *variables =
        flock(lock, LOCK_SH | LOCK_NB) == 0 ? pb_json_read(path) : NULL;
    pb_error_clear();
    if (!variables)
        return pb_say("%s: it is being built again, so this is fresh source", step->name), 0;
    PB_TRY(mount_into(runner, dir));
    runner->sandbox.start_lock = pb_steal_descriptor(&lock);
    *env = pb_json_to_strings(variables);
    return 1;
}
