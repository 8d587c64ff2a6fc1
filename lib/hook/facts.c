#include "hook/facts.h"

#include "hook/ledger.h"
#include "hook/marker.h"
#include "hook/nccl.h"

#include <fnmatch.h>

static const pb_probe *const probes[] = {&pb_host_probe,  &pb_launch_probe,  &pb_job_probe,
                                         &pb_arg_probe,   &pb_gpu_probe,     &pb_rdma_probe,
                                         &pb_net_probe,   &pb_python_probe,  &pb_deep_ep_probe,
                                         &pb_image_probe, &pb_rebuild_probe, &pb_nccl_probe};

static const pb_probe *probe_of(const char *name)
{
    for (size_t i = 0; i < PB_COUNT(probes); i++) {
        const char *rest = pb_after(name, probes[i]->name);
        if (rest && *rest == '.')
            return probes[i];
    }
    return NULL;
}

static int gather(pb_node *node, const pb_probe *probe, json_t **facts)
{
    if ((*facts = json_object_get(node->facts, probe->name)))
        return 0;
    PB_AUTO_JSON json_t *fresh = json_object();
    PB_TRY(probe->gather(node, fresh));
    return json_object_set(node->facts, probe->name, *facts = fresh);
}

int pb_fact(pb_node *node, const char *name, const char **value)
{
    const pb_probe *probe = probe_of(name);
    const char *rest = strchr(name, '.') + 1;
    json_t *facts = NULL;
    if (probe)
        PB_TRY(gather(node, probe, &facts));
    *value = pb_node_text(node, "%s",
                          (probe ? pb_json_text(facts, rest) : pb_nccl_setting(node, rest)) ?: "");
    return 0;
}

int pb_fact_number(pb_node *node, const char *name, long *number)
{
    const char *text;
    PB_TRY(pb_fact(node, name, &text));
    *number = pb_only(text, PB_DIGITS) ? strtol(text, NULL, 10) : -1;
    return 0;
}

int pb_fact_check(const char *name)
{
    const pb_probe *probe = probe_of(name);
    if (pb_after(name, "env.") || probe == &pb_arg_probe)
        return 0;
    if (!probe)
        return pb_fail("unknown fact \"%s\"; write env.%s for a variable, or '%s' for text", name,
                       name, name);
    PB_AUTO(pb_strings) known = pb_split(probe->facts, " ");
    pb_suggestion suggestion = {.word = strchr(name, '.') + 1};
    PB_EACH (fact, known) {
        const char *member = pb_ends_with(*fact, ".") ? pb_after(suggestion.word, *fact) : NULL;
        if (member && !pb_only(member, PB_LOWER PB_DIGITS "_"))
            return pb_fail("write the last name in %s in lower case, with _ for - and .", name);
        if (member || pb_equal(suggestion.word, *fact))
            return 0;
    }
    PB_EACH (fact, known)
        pb_suggestion_offer(&suggestion, *fact);
    if (suggestion.best)
        return pb_fail("unknown fact \"%s\"; did you mean %s.%s?", name, probe->name,
                       suggestion.best);
    return pb_fail("unknown fact \"%s\"; %s has: %s", name, probe->name, probe->facts);
}

void pb_facts_invalidate(pb_node *node, const char *variable)
{
    if (!variable)
        node->hardware = NULL;
    if (!variable || pb_equal(variable, "NCCL_CONF_FILE") || pb_equal(variable, "HOME")) {
        json_decref(PB_STEAL(node->nccl_conf));
        variable = NULL;
    }
    for (size_t i = 0; i < PB_COUNT(probes); i++)
        if (json_object_get(node->facts, probes[i]->name) &&
            (!variable || fnmatch(probes[i]->reads, variable, FNM_EXTMATCH) == 0))
            json_object_del(node->facts, probes[i]->name);
}

void pb_fact_set(json_t *facts, const char *name, const char *format, ...)
{
    PB_FORMAT_ARGUMENTS(text, format);
    json_object_set_new_nocheck(facts, name, json_string_nocheck(text));
}

void pb_fact_add(json_t *facts, const char *name, const char *format, ...)
{
    PB_FORMAT_ARGUMENTS(text, format);
    const char *before = pb_json_text(facts, name);
    pb_fact_set(facts, name, "%s%s%s", before ?: "", before ? ", " : "", text);
}

static void print_fact(pb_node *node, const pb_probe *probe, const char *name, const char *value)
{
    printf("%s.%s=%s\n", probe->name, name, pb_ledger_show(node, name, value ?: "", NULL));
}

int pb_hook_print_facts(const pb_hook_options *options, const pb_strings *job)
{
    PB_AUTO(pb_node) node = {0};
    if (pb_node_open(&node, options, job) < 0)
        return pb_error_report();
    pb_marker_read(&node, true);
    pb_ledger_open(&node);
    for (size_t i = 0; i < PB_COUNT(probes); i++) {
        json_t *facts, *value;
        if (gather(&node, probes[i], &facts) < 0)
            return pb_error_report();
        PB_AUTO(pb_strings) known = pb_split(probes[i]->facts, " ");
        PB_EACH (name, known)
            if (!pb_ends_with(*name, "."))
                print_fact(&node, probes[i], *name, pb_json_text(facts, *name));
        const char *name;
        json_object_foreach (facts, name, value)
            if (!pb_strings_has(&known, name))
                print_fact(&node, probes[i], name, json_string_value(value));
    }
    return 0;
}
