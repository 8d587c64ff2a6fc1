/* The verbs `hook run` and `hook list`. */
#include "hook/declaration.h"
#include "hook/job.h"
#include "hook/ledger.h"
#include "hook/marker.h"
#include "hook/output.h"
#include "hook/script.h"
#include "hook/watchdog.h"

#define SKIP_SWITCH "PRIMUS_SKIP_MAIN_LAUNCH"

enum { SCRIPT_SECONDS = 30 * 60, DECLARED_SECONDS = 60 };

static unsigned time_limit(const pb_node *node, const pb_hook *hook)
{
    unsigned usual = hook->kind == PB_DECLARED_HOOK ? DECLARED_SECONDS : SCRIPT_SECONDS;
    return hook->timeout ?: node->options->timeout ?: usual;
}

static bool only_prints(const pb_node *node)
{
    return !node->job.count || node->options->dry_run;
}

const char *pb_hook_eval_failure(void)
{
    return isatty(STDOUT_FILENO) ? "" : "case $- in *i*) false ;; *) exit 1 ;; esac\n";
}

static const char *eval_failure(const pb_node *node)
{
    return only_prints(node) && node->options->format <= PB_FORMAT_SH ? pb_hook_eval_failure() : "";
}

static int run_hook(pb_node *node, pb_hook *hook)
{
    unsigned seconds = time_limit(node, hook);
    pb_watchdog_start(seconds,
                      pb_node_text(node,
                                   "%s: error: on %s: it has not finished within its time limit "
                                   "of %u s\n  if it needs longer, give it %s, or pass --timeout\n",
                                   hook->name, pb_node_label(node), seconds,
                                   hook->kind == PB_DECLARED_HOOK
                                       ? "`timeout: 2h`"
                                       : "the line `# primusbuild timeout: 2h`"),
                      eval_failure(node));
    size_t arguments = node->extra.count;
    int result = hook->kind == PB_DECLARED_HOOK ? pb_declaration_run(node, hook)
                                                : pb_script_hook_run(node, hook);
    pb_watchdog_stop();
    /* A hook whose extra arguments have reached no job yet must run again. */
    hook->done = result == 0 && !(only_prints(node) && node->extra.count > arguments);
    if (result < 0)
        return pb_context("on %s", pb_node_label(node)), pb_error_attribute(hook->name);
    return 0;
}

static int run_hooks(pb_node *node)
{
    PB_TRY(pb_catalog_read(node));
    pb_marker_read(node, node->options->explain && only_prints(node));
    pb_ledger_open(node);
    PB_EACH (hook, node->hooks) {
        node->hook = hook;
        size_t events = node->events.count;
        if (hook->skipped)
            pb_ledger_note(node, "left out");
        else if (pb_marker_has_hook(node, hook))
            pb_ledger_note(node, "has run before");
        else
            PB_TRY(run_hook(node, hook));
        if (node->events.count == events)
            pb_ledger_note(node, "ran, and set nothing");
    }
    node->hook = NULL;
    return 0;
}

int pb_hook_run(const pb_hook_options *options, const pb_strings *job)
{
    PB_AUTO(pb_node) node = {0};
    int result = pb_node_open(&node, options, job) < 0 ? -1 : run_hooks(&node);
    bool explanation_is_result = options->explain && only_prints(&node) && !options->format;
    if (options->explain && result == 0 && explanation_is_result)
        return pb_explain(&node, stdout), 0;
    if (options->explain && node.events.count)
        pb_explain(&node, stderr);
    if (result == 0 && only_prints(&node))
        result = pb_print_changes(&node);
    if (result < 0)
        return fputs(eval_failure(&node), stdout), pb_error_report();
    if (only_prints(&node))
        return 0;
    if (pb_equal(getenv(SKIP_SWITCH), "1")) {
        const pb_event *last = pb_ledger_last(&node, SKIP_SWITCH);
        fprintf(stderr, "%s: " SKIP_SWITCH "=1, so the job is not started on %s\n",
                last ? last->author : "primusbuild", pb_node_label(&node));
        return 0;
    }
    setenv(PB_MARKER, pb_marker_text(&node, false), true);
    return pb_job_exec(&node);
}

int pb_hook_list(const pb_hook_options *options)
{
    PB_AUTO(pb_node) node = {0};
    if (pb_node_open(&node, options, NULL) < 0 || pb_catalog_read(&node) < 0)
        return pb_error_report();
    PB_EACH (hook, node.hooks) {
        printf("%s\n", hook->path);
        if (hook->about)
            printf("    %s\n", hook->about);
        if (hook->replaces)
            printf("    It replaces %s\n", hook->replaces);
        if (hook->skipped)
            puts("    It is left out.");
    }
    return 0;
}
