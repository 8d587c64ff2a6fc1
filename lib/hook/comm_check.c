/* Starts `primuscomm`. It is a separate program, because UCX needs dynamic loading. */
#include "core/file.h"
#include "hook/declaration.h"
#include "hook/health.h"
#include "hook/ledger.h"
#include "hook/nccl.h"
#include "hook/protocol.h"
#include "hook/watchdog.h"

#define INVENTORY "PRIMUSCOMM_INVENTORY"

/* Twelve lines of this length are below the 900 bytes that primuscomm takes. */
enum { INVENTORY_COLUMNS = 72 };

char *pb_comm_program(const char *program)
{
    PB_AUTO_FREE char *dir = pb_path_parent(program);
    PB_AUTO_FREE char *beside = pb_path_join(
        dir, pb_ends_with(dir, "/share/primusbuild") ? "../../bin/primuscomm" : "primuscomm");
    return pb_file_exists(beside) ? PB_STEAL(beside) : pb_copy("primuscomm");
}

int pb_fail_without_comm_program(void)
{
    (void)pb_fail_errno("cannot start primuscomm");
    return pb_hint(
        "an image gets it from a component with `source: {bundled: comm}`, as in uep.yaml");
}

static int add_variables(pb_node *node, pb_strings *env)
{
    for (const char *const *name =
             PB_ARGV("NCCL_IB_HCA", "NCCL_IB_DISABLE", "NCCL_SOCKET_IFNAME", "NCCL_NET",
                     "NCCL_IB_GID_INDEX", "NCCL_IB_TC", "NCCL_IB_SL");
         *name; name++)
        if (pb_nccl_setting(node, *name))
            pb_env_set(env, *name, pb_nccl_setting(node, *name));
    if (getenv(INVENTORY))
        return 0;
    PB_AUTO(pb_health) health = {0};
    PB_TRY(pb_health_examine(&health, node, false));
    PB_AUTO(pb_strings) lines = {0};
    const char *name;
    json_t *value;
    json_object_foreach (health.inventory, name, value)
        pb_strings_addf(&lines, "%.*s", INVENTORY_COLUMNS,
                        pb_node_text(node, "%s=%s", name, json_string_value(value)));
    pb_strings_sort(&lines);
    pb_env_set(env, INVENTORY, pb_pool_own(node->pool, pb_strings_join(&lines, "\n")));
    return 0;
}

int pb_comm_check_variables(const pb_hook_options *options, pb_strings *env)
{
    PB_AUTO(pb_node) node = {0};
    PB_TRY(pb_node_open(&node, options, NULL));
    return add_variables(&node, env);
}

int pb_action_comm_check(pb_node *node)
{
    PB_AUTO_FREE char *program = pb_comm_program(node->options->program);
    PB_AUTO(pb_strings) argv = {0};
    PB_AUTO(pb_strings) flags = pb_split(getenv("PRIMUSBUILD_COMM_CHECK_FLAGS") ?: "", " \t\r\n");
    pb_strings_extend(&argv, PB_ARGV(program, "check"));
    pb_strings_extend(&argv, (const char *const *)flags.items);
    PB_AUTO(pb_strings) env = {0};
    PB_TRY(add_variables(node, &env));
    PB_AUTO(pb_transcript) output = {node};
    int status = pb_child_run(
        &(pb_child){(const char *const *)argv.items, &env, NULL, pb_transcript_read, &output});
    if (status < 0)
        return pb_fail_without_comm_program();
    if (status)
        return pb_fail("`primusbuild comm check` has failed; rank 0 has printed the whole report"),
               pb_transcript_hint(&output);
    return pb_ledger_note(node, "comm check has found no suspect"), 0;
}
