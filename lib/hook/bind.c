/* The verb `bind`, and the action that makes a job's ranks go through it. */
#include "core/path.h"
#include "core/progress.h"
#include "gpu/devices.h"
#include "hook/declaration.h"
#include "hook/facts.h"
#include "hook/job.h"
#include "hook/ledger.h"
#include "hook/numa.h"

/* LOCAL_RANK/LOCAL_WORLD_SIZE of a process that sitecustomize.py is to leave alone. */
#define SETTLED "PRIMUSBUILD_BOUND"

typedef struct {
    const char *who; /* the rank and its GPU */
    long numa_node;
    const char *fault; /* why that is not known */
} place;

static int find_place(pb_node *node, place *found)
{
    const char *root = node->options->sysroot;
    long rank;
    PB_TRY(pb_fact_number(node, "launch.local_rank", &rank));
    PB_AUTO(pb_gpus) gpus = {0};
    pb_gpus_list(root, &gpus);
    pb_gpus_keep_visible(&gpus);
    *found = (place){rank < 0 ? "the job" : pb_node_text(node, "local rank %ld", rank), -1};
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
        found->who = pb_node_text(node, "%s, GPU %s", found->who, gpu->address);
    if (found->numa_node < 0)
        found->fault = *gpu->address ? "the firmware names no NUMA node for this GPU"
                                     : "only the driver knows a MIG instance's card";
    return 0;
}

static const char *outcome(pb_node *node, const char *what, pb_binding binding)
{
    return pb_node_text(node, "%s %s %s", what,
                        binding.bound ? "bound to" : "not bound:", binding.text);
}

static int bind_self(pb_node *node)
{
    place found;
    PB_TRY(find_place(node, &found));
    pb_binding unknown = {false, found.fault};
    pb_binding cpus = found.fault ? unknown : pb_numa_bind_cpus(node, found.numa_node);
    pb_binding memory = found.fault ? unknown : pb_numa_bind_memory(node, found.numa_node);
    const char *report =
        pb_node_text(node, "on %s: %s: %s; %s", node->host, found.who, outcome(node, "CPUs", cpus),
                     found.fault ? "memory not bound" : outcome(node, "memory", memory));
    bool whole = cpus.bound && memory.bound;
    if (!whole && node->options->strict)
        return pb_fail("%s", report), pb_error_attribute("bind");
    pb_say("bind: %s%s", whole ? "" : "warning: ", report);
    return 0;
}

static const char *rank_word(pb_node *node)
{
    return pb_node_text(node, "%s/%s", getenv("LOCAL_RANK") ?: "",
                        getenv("LOCAL_WORLD_SIZE") ?: "");
}

int pb_bind(const pb_hook_options *options, const pb_strings *job)
{
    PB_AUTO(pb_node) node = {0};
    if (pb_node_open(&node, options, job) < 0 || bind_self(&node) < 0)
        return pb_error_report();
    if (!getenv(SETTLED) || pb_getenv("LOCAL_RANK"))
        setenv(SETTLED, rank_word(&node), true);
    return pb_launch(&node);
}

static void add_wrapper(const pb_node *node, pb_strings *words)
{
    pb_strings_extend(words, PB_ARGV(node->options->program, "bind"));
    if (!pb_equal(node->options->sysroot, "/"))
        pb_strings_addf(words, "--sysroot=%s", node->options->sysroot);
    pb_strings_add(words, "--");
}

static pb_strings wrap_torchrun(pb_node *node, const pb_launch_shape *shape)
{
    pb_strings words = {0};
    bool is_module = false, is_python = !pb_launch_torchrun_option(node, shape, "no-python");
    for (size_t i = 0; i < shape->script; i++) {
        const char *word = node->job.items[i];
        bool is_option = i >= shape->options;
        if (is_option && (pb_equal(word, "-m") || pb_is_option(word, "module")))
            is_module = true;
        else if (!is_option || !pb_is_option(word, "run-path"))
            pb_strings_add(&words, word);
        if (i + 1 == shape->options && is_python)
            pb_strings_add(&words, "--no-python");
    }
    add_wrapper(node, &words);
    if (is_python)
        pb_strings_extend(&words, PB_ARGV(pb_getenv("PYTHON_EXEC") ?: shape->python ?: "python3",
                                          "-u", is_module ? "-m" : NULL));
    pb_strings_extend(&words, (const char *const *)node->job.items + shape->script);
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

/* The ranks start somewhere below the job, so each binds itself as its interpreter starts. */
static int leave_it_to_python(pb_node *node, bool is_launcher)
{
    const char *why = "each Python process that gets a LOCAL_RANK is to bind itself";
    PB_AUTO(pb_strings) wrapper = {0};
    add_wrapper(node, &wrapper);
    PB_AUTO_JSON json_t *words = pb_json_from_strings(&wrapper);
    PB_AUTO_FREE char *text = pb_json_compact(words);
    PB_TRY(pb_ledger_force(node, "PRIMUSBUILD_BIND", text, why));
    if (is_launcher && pb_getenv("LOCAL_RANK"))
        PB_TRY(pb_ledger_force(node, SETTLED, rank_word(node), why));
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
        return pb_ledger_remark(node, "the job calls primusbuild bind itself"), 0;
    pb_launch_shape shape = pb_launch_inspect(node);
    if (shape.options && shape.script < node->job.count) {
        node->wrapped = wrap_torchrun(node, &shape);
        return pb_ledger_remark(node, "torchrun starts each rank through primusbuild bind"), 0;
    }
    long rank, ranks;
    PB_TRY(pb_fact_number(node, "launch.local_rank", &rank));
    PB_TRY(pb_fact_number(node, "launch.local_size", &ranks));
    /* What is bound cannot give its children the other NUMA nodes back. */
    bool is_launcher = (rank < 0 || ranks == 1) && gpus_span_nodes(node->options->sysroot);
    if (is_launcher || !node->job.count)
        return leave_it_to_python(node, is_launcher);
    add_wrapper(node, &node->wrapped);
    pb_strings_extend(&node->wrapped, (const char *const *)node->job.items);
    return pb_ledger_remark(node, "the job starts through primusbuild bind"), 0;
}
