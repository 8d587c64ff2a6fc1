#include "hook/script.h"

#include "core/file.h"
#include "core/sysroot.h"
#include "hook/facts.h"
#include "hook/job.h"
#include "hook/ledger.h"
#include "hook/marker.h"
#include "hook/protocol.h"
#include "hook/watchdog.h"

#include <sys/mman.h>

enum { INSPECTED_BYTES = 256 << 10, OUTPUT_LIMIT = 16 << 20 };

static int check_text(const pb_hook *hook)
{
    const char *text = hook->text;
    if (pb_after(text, "\xff\xfe") || pb_after(text, "\xfe\xff"))
        return pb_fail("%s is UTF-16 text; save it as UTF-8", hook->path);
    /* Python accepts a byte order mark and CRLF. */
    if (hook->kind == PB_PYTHON_HOOK)
        return 0;
    if (pb_skip_bom(text) != text)
        return pb_fail("%s starts with a byte order mark (BOM), which a shell takes for a "
                       "command; save it as UTF-8 without one",
                       hook->path);
    const char *found = strchr(text, '\r');
    int line = 1;
    for (const char *c = text; found && c < found; c++)
        line += *c == '\n';
    if (found && (line == 1 || strstr(text, "\r\n")) && !pb_after(text, "\177ELF"))
        return pb_fail("%s has %s line ends, first on line %d, and a shell takes the carriage "
                       "return for a part of the command; save it with LF, as dos2unix does",
                       hook->path, strstr(text, "\r\n") ? "CRLF" : "CR", line);
    return 0;
}

int pb_script_hook_read(pb_node *node, pb_hook *hook)
{
    PB_AUTO_CLOSE int fd = pb_file_open(hook->path, O_RDONLY);
    PB_TRY(fd);
    char *text = pb_pool_own(node->pool, pb_alloc(INSPECTED_BYTES + 1));
    if (read(fd, text, INSPECTED_BYTES) < 0)
        return pb_fail_errno("cannot read %s", hook->path);
    hook->text = text;
    PB_TRY(check_text(hook));
    const char *limit = pb_sys_field(pb_skip_bom(text), "# primusbuild timeout:");
    if (!limit)
        return 0;
    return pb_parse_duration(pb_node_text(node, "%.*s", (int)strcspn(limit, " \r\n"), limit),
                             &hook->timeout);
}

/* Hooks written for Primus expect these variables, even where their values are not known. */
static int add_assumed_variables(pb_node *node, pb_strings *env)
{
    static const char *const assumed[][3] = {
        {"NODE_RANK", "launch.node_rank", "0"},
        {"NNODES", "launch.nodes", "1"},
        {"GPUS_PER_NODE", "gpu.count", "8"},
        {"MASTER_ADDR", "launch.master", "localhost"},
        {"MASTER_PORT", "launch.master_port", "1234"},
        {"HOSTNAME", "host.name", "localhost"},
    };
    for (size_t i = 0; i < PB_COUNT(assumed); i++) {
        const char *value;
        if (pb_getenv(assumed[i][0]))
            continue;
        PB_TRY(pb_fact(node, assumed[i][1], &value));
        pb_env_set(env, assumed[i][0], *value && !pb_equal(value, "0") ? value : assumed[i][2]);
    }
    return 0;
}

/* bash runs the hook as a script of its own; a plain sh can only source it. */
static void add_shell(pb_node *node, int exports, int unknown, pb_strings *argv, pb_strings *env)
{
    const char *prelude = pb_node_text(node, "%s/support/logging.sh", node->options->data_dir);
    pb_env_set(env, "PRIMUSBUILD_PRELUDE", prelude);
    pb_strings_addf(env, "PRIMUSBUILD_EXPORTS=/proc/%d/fd/%d", getpid(), exports);
    pb_strings_addf(env, "PRIMUSBUILD_UNKNOWN=/proc/%d/fd/%d", getpid(), unknown);
    if (pb_node_find_program(node, "bash")) {
        pb_env_set(env, "PRIMUSBUILD_BASH_ENV", getenv("BASH_ENV") ?: "");
        pb_env_set(env, "BASH_ENV", "$PRIMUSBUILD_PRELUDE");
        pb_strings_add(argv, "bash");
    } else {
        pb_strings_extend(argv, PB_ARGV("/bin/sh", "-c", ". \"$PRIMUSBUILD_PRELUDE\"; . \"$0\""));
    }
}

static void warn_of_lost_exports(pb_node *node, int exports, const pb_strings *given)
{
    PB_AUTO(pb_buffer) text = {0};
    if (pb_file_read(pb_node_text(node, "/proc/self/fd/%d", exports), OUTPUT_LIMIT, &text) < 0)
        return pb_error_clear();
    PB_AUTO(pb_strings) own = pb_split("_ PWD OLDPWD SHLVL BASH_ENV", " ");
    PB_AUTO(pb_strings) lost = {0};
    for (char *entry = text.data, *next; entry < text.data + text.size; entry = next) {
        next = entry + strlen(entry) + 1;
        const char *name = strsep(&entry, "=");
        const pb_event *last = pb_ledger_last(node, name);
        if (!pb_equal(entry, pb_env_get(given, name) ?: getenv(name)) &&
            !(last && (last->author == node->hook->name || last->kind == PB_FLAGGED)) &&
            !pb_strings_has(&own, name) && !pb_after(name, "BASH_FUNC_"))
            pb_strings_add(&lost, name);
    }
    PB_AUTO_FREE char *names = pb_strings_join(&lost, ", ");
    if (lost.count)
        pb_node_warn(node,
                     "it exports %s, which the job will not see; to pass one on, print "
                     "env.NAME=VALUE",
                     names);
}

/* The shell's own message may have gone to /dev/null. */
static void warn_of_unknown_commands(pb_node *node, int unknown)
{
    char text[1024] = "";
    if (pread(unknown, text, sizeof text - 1, 0) <= 0)
        return;
    PB_AUTO(pb_strings) lines = pb_split(text, "\n");
    PB_AUTO(pb_strings) output = {0};
    PB_EACH (line, lines)
        if (!pb_strings_has(&output, *line)) {
            pb_strings_add(&output, *line);
            pb_node_warn(node,
                         "it went on after an unknown command, %s; install or define "
                         "that, or ask `command -v` first",
                         *line);
        }
}

static int explain_status(pb_node *node, const pb_hook *hook, int status, pb_transcript *output)
{
    if (status > 128)
        (void)pb_fail("it ended with exit status %d, or by the signal %s", status,
                      sigabbrev_np(status - 128) ?: "?");
    else
        (void)pb_fail("it failed with exit status %d", status);
    if (hook->kind == PB_SHELL_HOOK && !pb_node_find_program(node, "bash"))
        (void)pb_hint("there is no bash here, so sh has run it");
    return pb_transcript_hint(output);
}

int pb_script_hook_run(pb_node *node, const pb_hook *hook)
{
    PB_AUTO(pb_strings) argv = {0};
    PB_AUTO(pb_strings) env = {0};
    PB_AUTO_CLOSE int exports = memfd_create("exports", MFD_CLOEXEC);
    PB_AUTO_CLOSE int unknown = memfd_create("unknown", MFD_CLOEXEC);
    PB_TRY(add_assumed_variables(node, &env));
    pb_env_set(&env, PB_MARKER, pb_marker_text(node, true));
    if (hook->kind == PB_SHELL_HOOK)
        add_shell(node, exports, unknown, &argv, &env);
    else if (hook->kind == PB_PYTHON_HOOK)
        pb_strings_extend(&argv, PB_ARGV("python3", "-u"));
    const char *target = node->options->target ?: "/";
    pb_strings_add(&argv, hook->path);
    pb_strings_take(&argv, pb_copy_n(target, strcspn(target, "/")));
    pb_strings_add(&argv, strchr(target, '/') + 1);
    pb_strings_extend(&argv, node->job.count ? (const char *const *)node->job.items + 1 : NULL);
    PB_AUTO(pb_transcript) output = {node};
    int status = pb_child_run(&(pb_child){(const char *const *)argv.items, &env, NULL,
                                          pb_transcript_read, &output, OUTPUT_LIMIT});
    if (status < 0 && hook->kind == PB_PROGRAM_HOOK && pb_error_is(PB_ERROR_NO_FILE))
        return pb_hint("the interpreter or the loader that it names is missing");
    PB_TRY(status);
    if (status)
        return explain_status(node, hook, status, &output);
    warn_of_unknown_commands(node, unknown);
    warn_of_lost_exports(node, exports, &env);
    /* The script may have installed a package, or brought a port up. */
    pb_facts_invalidate(node, NULL);
    return 0;
}
