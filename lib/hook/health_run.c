/* The verb `hook health` checks the whole node. The hook action checks what one job will use. */
#include "hook/declaration.h"
#include "hook/facts.h"
#include "hook/health.h"
#include "hook/ledger.h"
#include "hook/marker.h"

static const char *results_dir(const pb_hook_options *options)
{
    return options->results ?: pb_getenv("PRIMUSBUILD_RESULTS_DIR");
}

static void print_report(const pb_health *health)
{
    for (int severity = PB_HEALTH_BROKEN; severity >= PB_HEALTH_WARNING; severity--)
        PB_EACH (finding, health->findings)
            if ((int)finding->severity == severity)
                printf("%s: %s: %s\n", health->host, severity ? "broken" : "warning",
                       finding->message);
    if (!health->findings.count)
        printf("%s: healthy\n", health->host);
    const char *name;
    json_t *value;
    json_object_foreach (health->inventory, name, value)
        printf("  %s: %s\n", name, json_string_value(value));
    PB_EACH (what, health->unchecked)
        printf("  not checked: %s\n", *what);
}

int pb_hook_health(const pb_hook_options *options, bool as_json)
{
    PB_AUTO(pb_node) node = {0};
    PB_AUTO(pb_health) health = {0};
    if (pb_node_open(&node, options, NULL) < 0)
        return pb_error_report();
    pb_marker_read(&node, true);
    /* A new record replaces the old one, which may no longer hold. */
    if (pb_health_examine(&health, &node, !options->sysfs_only) < 0 ||
        (!options->record && pb_health_expect(&health) < 0))
        return pb_error_report();
    PB_AUTO_JSON json_t *result = pb_health_json(&health);
    if (as_json)
        pb_json_print(result);
    else
        print_report(&health);
    if ((results_dir(options) && pb_health_write_results(&health, results_dir(options)) < 0) ||
        (options->record && pb_health_record(&health, options->record) < 0))
        return pb_error_report();
    if (options->record)
        fprintf(stderr, "wrote %s\n", options->record);
    return pb_health_count(&health, PB_HEALTH_BROKEN) ? PB_EXIT_FAILED : 0;
}

/* The network hook warns of the ports that the job goes without, and GPUDirect matters only between
 * nodes. */
static bool is_worth_a_warning(const pb_finding *finding, bool several_nodes)
{
    return !pb_equal(finding->check, "port_state") &&
           (several_nodes || !pb_equal(finding->check, "gpudirect"));
}

int pb_action_health(pb_node *node)
{
    long local_rank;
    const char *per_task, *several;
    PB_TRY(pb_fact_number(node, "launch.local_rank", &local_rank));
    PB_TRY(pb_fact(node, "gpu.per_task", &per_task));
    PB_TRY(pb_fact(node, "launch.several_nodes", &several));
    /* One task reports for the node, unless each task has GPUs that the others cannot see. */
    bool is_first = local_rank <= 0, reports = is_first || pb_equal(per_task, "true");
    PB_AUTO(pb_health) health = {0};
    PB_TRY(pb_health_examine(&health, node, reports && !node->options->sysfs_only));
    PB_TRY(pb_health_expect(&health));
    const char *dir = is_first ? results_dir(node->options) : NULL;
    if (dir && pb_health_write_results(&health, dir) < 0) {
        pb_node_warn(node, "the result is not kept: %s", pb_error_message());
        pb_error_clear();
    }
    PB_AUTO(pb_strings) causes = {0};
    PB_EACH (finding, health.findings)
        if (finding->severity == PB_HEALTH_BROKEN && finding->affects_job)
            pb_strings_add(&causes, finding->message);
        else if ((is_first || (reports && finding->affects_job && *finding->device)) &&
                 is_worth_a_warning(finding, pb_equal(several, "true")))
            pb_node_warn(node, "%s", finding->message);
    PB_EACH (what, health.unchecked)
        pb_ledger_note(node, "Not checked: %s", *what);
    if (!causes.count)
        return 0;
    (void)pb_fail("%s", causes.items[0]);
    for (size_t i = 1; i < causes.count; i++)
        (void)pb_hint("%s", causes.items[i]);
    return pb_hint("drain this node; to start all the same, pass --skip health");
}
