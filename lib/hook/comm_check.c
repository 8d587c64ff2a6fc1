/* The way to `primuscomm`. It is a program of its own, since UCX needs dynamic loading. */
#include "core/file.h"
#include "hook/declaration.h"
#include "hook/ledger.h"
#include "hook/protocol.h"
#include "hook/watchdog.h"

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

int pb_action_comm_check(pb_node *node)
{
    PB_AUTO_FREE char *program = pb_comm_program(node->options->program);
    PB_AUTO(pb_strings) argv = {0};
    PB_AUTO(pb_strings) flags = pb_split(getenv("PRIMUSBUILD_COMM_CHECK_FLAGS") ?: "", " \t\r\n");
    pb_strings_extend(&argv, PB_ARGV(program, "check"));
    pb_strings_extend(&argv, (const char *const *)flags.items);
    PB_AUTO(pb_transcript) said = {node};
    int status = pb_child_run(
        &(pb_child){(const char *const *)argv.items, NULL, NULL, pb_transcript_read, &said});
    if (status < 0)
        return pb_fail_without_comm_program();
    if (status)
        return pb_fail("`primusbuild comm check` has failed; rank 0 has printed the whole report"),
               pb_transcript_hint(&said);
    return pb_ledger_remark(node, "comm check has found no suspect"), 0;
}
