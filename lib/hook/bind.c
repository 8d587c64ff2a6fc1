/* The verb `bind`, and the hook action that starts a job's ranks through that verb. */
#include "core/path.h"
#include "core/progress.h"
#include "gpu/devices.h"
#include "hook/declaration.h"
#include "hook/facts.h"
#include "hook/job.h"
#include "hook/ledger.h"
#include "hook/numa.h"

/* Holds LOCAL_RANK/LOCAL_WORLD_SIZE of a process that sitecustomize.py must not bind again. */
#define BOUND_VARIABLE "PRIMUSBUILD_BOUND"

typedef struct {
    const char *label; /* the rank and its GPU */
    long numa_node;
    const char *fault; /* why the NUMA node is not known */
} locality;

static int find_locality(pb_node *node, locality *found)
{
    const char *root = node->options->sysroot;
    long rank;
    PB_TRY(pb_fact_number(node, "launch.local_rank", &rank));
    PB_AUTO(pb_gpus) gpus = {0};
    pb_gpus_list(root, &gpus);
    pb_gpus_keep_visible(&gpus);
    *found = (locality){rank < 0 ? "the job" : pb_node_text(node, "local rank %ld", rank), -1};
    if (!gpus.count)
        return found->fault = "no GPU is visible", 0;
    /* A launcher may show each rank its own GPU alone. */
    bool has_own = rank >= 0 && (size_t)rank < gpus.count;
    const pb_gpu *gpu = &gpus.items[has_own ? rank : 0];
    found->numa_node = pb_gpu_numa_node(root, gpu);
    PB_EACH (other, gpus)
        if (!has_own && pb_gpu_numa_node(root, other) != found->numa_node)
            return found->fault =
                       rank < 0 ? "LOCAL_RANK is not set, and the GPUs are on several NUMA nodes"
                                : pb_node_text(node, "only %zu GPUs are visible", gpus.count),
                   0;
    if (*gpu->address)
        found->label = pb_node_text(node, "%s, GPU %s", found->label, gpu->address);
    if (found->numa_node < 0)
        found->fault = *gpu->address ? "the firmware names no NUMA node for this GPU"
                                     : "only the driver knows a MIG instance's card";
    return 0;
}

static const char *describe_binding(pb_node *node, const char *what, pb_binding binding)
{
    return pb_node_text(node, "%s %s %s", what,
                        binding.bound ? "bound to" : "not bound:", binding.text);
}

static int bind_self(pb_node *node)
{
    locality found;
    PB_TRY(find_locality(node, &found));
    pb_binding unknown = {false, found.fault};
    pb_binding cpus = found.fault ? unknown : pb_numa_bind_cpus(node, found.numa_node);
    pb_binding memory = found.fault ? unknown : pb_numa_bind_memory(node, found.numa_node);
    const char *report = pb_node_text(
        node, "on %s: %s: %s; %s", node->host, found.label, describe_binding(node, "CPUs", cpus),
        found.fault ? "memory not bound" : describe_binding(node, "memory", memory));
    bool whole = cpus.bound && memory.bound;
    if (!whole && node->options->strict)
        return pb_fail("%s", report), pb_error_attribute("bind");
    pb_say("bind: %s%s", whole ? "" : "warning: ", report);
    return 0;
}

static const char *bound_value(pb_node *node)
{
    return pb_node_text(node, "%s/%s", getenv("LOCAL_RANK") ?: "",
                        getenv("LOCAL_WORLD_SIZE") ?: "");
}

int pb_bind(const pb_hook_options *options, const pb_strings *job)
{
    PB_AUTO(pb_node) node = {0};
    if (pb_node_open(&node, options, job) < 0 || bind_self(&node) < 0)
        return pb_error_report();
    if (!getenv(BOUND_VARIABLE) || pb_getenv("LOCAL_RANK"))
        setenv(BOUND_VARIABLE, bound_value(&node), true);
    return pb_job_exec(&node);
}

static void add_wrapper(const pb_node *node, pb_strings *words)
{
    pb_strings_extend(words, PB_ARGV(node->options->program, "bind"));
    if (!pb_equal(node->options->sysroot, "/"))
        pb_strings_addf(words, "--sysroot=%s", node->options->sysroot);
    pb_strings_add(words, "--");
}

static pb_strings wrap_torchrun(pb_node *node, const pb_job_command *command)
{
    pb_strings words = {0};
    bool is_module = false, is_python = !pb_job_torchrun_option(node, command, "no-python");
    for (size_t i = 0; i < command->script; i++) {
        const char *word = node->job.items[i];
        bool is_option = i >= command->options;
        if (is_option && (pb_equal(word, "-m") || pb_is_option(word, "module")))
            is_module = true;
        else if (!is_option || !pb_is_option(word, "run-path"))
            pb_strings_add(&words, word);
        if (i + 1 == command->options && is_python)
            pb_strings_add(&words, "--no-python");
    }
    add_wrapper(node, &words);
    if (is_python)
        pb_strings_extend(&words, PB_ARGV(pb_getenv("PYTHON_EXEC") ?: command->python ?: "python3",
                                          "-u", is_module ? "-m" : NULL));
    pb_strings_extend(&words, (const char *const *)node->job.items + command->script);
    return words;
}

static bool binds_already(const pb_node *node)
{
    for (size_t i = 1; i < node->job.count; i++)
        if (pb_equal(node->job.items[i], "bind") &&
            pb_after(pb_path_name(node->job.items[i - 1]), "primusbuild"))
            return true;
    return false;
}

/* The ranks are descendants of the job, so each binds itself when its interpreter starts. */
static int bind_through_sitecustomize(pb_node *node, bool is_launcher)
{
    const char *why = "each Python process that gets a LOCAL_RANK is to bind itself";
    PB_AUTO(pb_strings) wrapper = {0};
    add_wrapper(node, &wrapper);
    PB_AUTO_JSON json_t *words = pb_json_from_strings(&wrapper);
    PB_AUTO_FREE char *text = pb_json_compact(words);
    PB_TRY(pb_ledger_force(node, "PRIMUSBUILD_BIND", text, why));
    if (is_launcher && pb_getenv("LOCAL_RANK"))
        PB_TRY(pb_ledger_force(node, BOUND_VARIABLE, bound_value(node), why));
    pb_say("%s: on %s: %s; start any other rank with `primusbuild bind --`", node->hook->name,
           pb_node_label(node), why);
    return pb_ledger_extend(node, "PYTHONPATH",
                            pb_node_text(node, "%s/support/python", node->options->data_dir), true,
                            why);
}

static bool gpus_span_nodes(const char *root)
{
    PB_AUTO(pb_gpus) gpus = {0};
    pb_gpus_list(root, &gpus);
    pb_gpus_keep_visible(&gpus);
    PB_EACH (gpu, gpus)
        if (pb_gpu_numa_node(root, gpu) != pb_gpu_numa_node(root, gpus.items))
            return true;
    return false;
}

int pb_action_bind(pb_node *node)
{
    if (node->wrapped.count || binds_already(node))
        return pb_ledger_note(node, "the job calls primusbuild bind itself"), 0;
    pb_job_command command = pb_job_command_parse(node);
    if (command.options && command.script < node->job.count) {
        node->wrapped = wrap_torchrun(node, &command);
        return pb_ledger_note(node, "torchrun starts each rank through primusbuild bind"), 0;
    }
    long rank, ranks;
    PB_TRY(pb_fact_number(node, "launch.local_rank", &rank));
    PB_TRY(pb_fact_number(node, "launch.local_size", &ranks));
    /* A launcher must stay unbound, because its children could not use the other NUMA nodes. */
    bool is_launcher = (rank < 0 || ranks == 1) && gpus_span_nodes(node->options->sysroot);
    if (is_launcher || !node->job.count)
        return bind_through_sitecustomize(node, is_launcher);
    add_wrapper(node, &node->wrapped);
    pb_strings_extend(&node->wrapped, (const char *const *)node->job.items);
    return pb_ledger_note(node, "the job starts through primusbuild bind"), 0;
}
