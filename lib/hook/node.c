#include "hook/node.h"

#include "core/file.h"
#include "core/progress.h"

#include <limits.h>

enum { RECORD_FORMAT = 1, LONGEST_DURATION = 7 * 24 * 3600 };

int pb_node_open(pb_node *node, const pb_hook_options *options, const pb_strings *job)
{
    *node = (pb_node){options, pb_pool_new(), .facts = json_object()};
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    node->host = pb_node_text(node, "%s", host);
    pb_strings_extend(&node->job, job ? (const char *const *)job->items : NULL);
    pb_masker_learn_env(&node->masker, environ);
    pb_masker_learn_env(&node->masker, node->job.items);
    PB_EACH (word, node->job)
        if (*word && pb_after(*word, "--") && !strchr(*word, '=') && word[1])
            pb_masker_learn(&node->masker, *word, word[1]);
    if (!pb_is_directory(options->sysroot))
        return pb_fail_usage("--sysroot %s is no folder", options->sysroot);
    return 0;
}

void pb_node_release(pb_node *node)
{
    free(node->hooks.items);
    free(node->events.items);
    pb_strings_release(&node->job);
    pb_strings_release(&node->extra);
    pb_strings_release(&node->wrapped);
    pb_strings_release(&node->rebuilt);
    pb_strings_release(&node->named_facts);
    pb_masker_release(&node->masker);
    json_decref(node->facts);
    json_decref(node->record);
    json_decref(node->nccl_conf);
    pb_pool_cleanup(&node->pool);
}

void pb_hook_options_release(pb_hook_options *options)
{
    pb_strings_release(&options->dirs);
    pb_strings_release(&options->skipped);
    pb_strings_release(&options->env);
}

const char *pb_node_label(pb_node *node)
{
    const char *rank = pb_getenv("NODE_RANK") ?: pb_getenv("SLURM_NODEID");
    return rank ? pb_node_text(node, "%s (node %s)", node->host, rank) : node->host;
}

const char *pb_node_redact(pb_node *node, const char *text)
{
    char *public = pb_pool_own(node->pool, pb_mask(&node->masker, text));
    for (char *c = public; *c; c++)
        if ((unsigned char)*c < ' ' && *c != '\t')
            *c = '?';
    return public;
}

void pb_node_warn(pb_node *node, const char *format, ...)
{
    PB_FORMAT_ARGUMENTS(text, format);
    pb_say("%s: warning: on %s: %s", node->hook ? node->hook->name : "primusbuild",
           pb_node_label(node), pb_node_redact(node, text));
}

int pb_node_record(pb_node *node, const json_t **record)
{
    const char *path = pb_node_text(node, "%s/record.json", node->options->data_dir);
    if (!node->record)
        node->record = pb_file_exists(path) ? pb_json_read(path) : json_object();
    if (!(*record = node->record))
        return -1;
    if (json_integer_value(json_object_get(*record, "record")) > RECORD_FORMAT)
        return pb_fail("%s is of a later format; use the primusbuild that came with it", path);
    return 0;
}

int pb_parse_duration(const char *text, unsigned *seconds)
{
    char *unit;
    unsigned long count = strtoul(text, &unit, 10);
    unsigned long factor = !*unit || strcasecmp(unit, "s") == 0 ? 1
                           : strcasecmp(unit, "m") == 0         ? 60
                           : strcasecmp(unit, "h") == 0         ? 3600
                                                                : 0;
    if (!count || !factor || count > LONGEST_DURATION / factor)
        return pb_fail_usage("\"%s\" is no time limit; write 90s, 15m or 2h, up to 168h", text);
    *seconds = count * factor;
    return 0;
}
