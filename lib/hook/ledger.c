#include "hook/ledger.h"

#include "hook/facts.h"
#include "hook/marker.h"
#include "hook/nccl.h"

/* The kernel refuses to pass a longer NAME=VALUE to a program. */
enum { VARIABLE_LIMIT = 128 << 10, EVENT_LIMIT = 5000 };

static const char *copy_to_pool(pb_node *node, const char *text)
{
    return text ? pb_node_text(node, "%s", text) : NULL;
}

static bool changes(pb_event_kind kind)
{
    return kind != PB_KEPT && kind != PB_OVERRULED && kind != PB_ARGUMENT && kind != PB_NOTE;
}

const pb_event *pb_ledger_last(const pb_node *node, const char *name)
{
    for (size_t i = node->events.count; i--;)
        if (changes(node->events.items[i].kind) && pb_equal(node->events.items[i].name, name))
            return &node->events.items[i];
    return NULL;
}

static void add_event(pb_node *node, pb_event_kind kind, const char *name, const char *value,
                      const char *why)
{
    pb_event event = {kind, node->hook ? node->hook->name : "primusbuild", copy_to_pool(node, name),
                      copy_to_pool(node, value), copy_to_pool(node, why)};
    if (name) {
        const pb_event *last = pb_ledger_last(node, name);
        event.old = copy_to_pool(node, getenv(name));
        event.old_author = last ? last->author : NULL;
        if (!event.old)
            event.old = pb_nccl_configured(node, name, &event.old_author);
        event.author = kind == PB_FLAGGED ? "--env" : event.author;
        if (last && last->kind == PB_FLAGGED && kind != PB_FLAGGED)
            event.kind = PB_OVERRULED;
        pb_masker_learn(&node->masker, name, value ?: "");
    }
    PB_PUSH(node->events, event);
    if (!name || !changes(event.kind))
        return;
    if (value)
        setenv(event.name, event.value, true);
    else
        unsetenv(event.name);
    pb_facts_invalidate(node, event.name);
}

static int add_value(pb_node *node, pb_event_kind kind, const char *name, const char *value,
                     const char *why)
{
    if (strlen(name) + strlen(value) + 2 > VARIABLE_LIMIT)
        return pb_fail("%.100s is longer than the kernel's limit of 128 KiB; put it into a file",
                       name);
    if (node->events.count >= EVENT_LIMIT)
        return pb_fail("the hooks set more than the limit of %d values", EVENT_LIMIT);
    add_event(node, kind, name, value, why);
    return 0;
}

void pb_ledger_open(pb_node *node)
{
    PB_EACH (entry, node->options->env) {
        PB_AUTO_FREE char *name = pb_copy_n(*entry, strcspn(*entry, "="));
        add_event(node, PB_FLAGGED, name, *entry + strlen(name) + 1, NULL);
    }
}

int pb_ledger_default(pb_node *node, const char *name, const char *value, const char *why)
{
    if (pb_equal(getenv(name), "") && pb_nccl_configured(node, name, NULL))
        pb_ledger_drop(node, name, "an empty value would hide the one in nccl.conf");
    return add_value(node, pb_nccl_setting(node, name) ? PB_KEPT : PB_DEFAULTED, name, value, why);
}

static bool only_grows(pb_node *node, const char *name, const char *old, const char *value)
{
    return (pb_ends_with(name, "PATH") || pb_equal(name, "LD_PRELOAD")) &&
           strstr(pb_node_text(node, ":%s:", value), pb_node_text(node, ":%s:", old));
}

/* As under Primus, a script may override an earlier script. */
static bool conflicts_with(const pb_node *node, const pb_event *last)
{
    bool declared = node->hook->kind == PB_DECLARED_HOOK;
    PB_EACH (hook, node->hooks)
        declared |= hook->name == last->author && hook->kind == PB_DECLARED_HOOK;
    return last->kind == PB_FORCED && declared;
}

int pb_ledger_force(pb_node *node, const char *name, const char *value, const char *why)
{
    const pb_event *last = pb_ledger_last(node, name);
    const char *source = last ? last->author : NULL;
    const char *old = copy_to_pool(node, getenv(name)) ?: pb_nccl_configured(node, name, &source);
    bool open = !last || (last->kind != PB_FLAGGED && last->author != node->hook->name);
    if (!open || !old || pb_equal(old, value))
        return add_value(node, PB_FORCED, name, value, why);
    if (only_grows(node, name, old, value))
        return add_value(node, PB_EXTENDED, name, value, why);
    const char *before = pb_ledger_show(node, name, old, NULL);
    const char *after = pb_ledger_show(node, name, value, NULL);
    if (last && conflicts_with(node, last))
        return pb_fail("%s forces %s=%s, and %s forces %s=%s", last->author, name, before,
                       node->hook->name, name, after),
               pb_hint("change one of the two hooks, or decide with --env %s=VALUE", name);
    if (*old && !pb_marker_has_default(node, name))
        pb_node_warn(node, "%s was %s%s%s, and is now %s: %s; --env %s=VALUE overrides the hook",
                     name, before, source ? " from " : "", source ?: "", after,
                     why ?: "the hook forces it", name);
    return add_value(node, PB_FORCED, name, value, why);
}

int pb_ledger_extend(pb_node *node, const char *name, const char *folder, bool in_front,
                     const char *why)
{
    PB_AUTO(pb_strings) folders = pb_split(getenv(name) ?: "", ":");
    pb_strings_remove(&folders, folder);
    PB_AUTO_FREE char *others = pb_strings_join(&folders, ":");
    const char *value = !*others   ? folder
                        : in_front ? pb_node_text(node, "%s:%s", folder, others)
                                   : pb_node_text(node, "%s:%s", others, folder);
    return add_value(node, PB_EXTENDED, name, value, why);
}

void pb_ledger_drop(pb_node *node, const char *name, const char *why)
{
    add_event(node, PB_DROPPED, name, NULL, why);
}

void pb_ledger_append_argument(pb_node *node, const char *word, const char *why)
{
    const char *flag = node->extra.count ? node->extra.items[node->extra.count - 1] : "";
    bool secret = *flag == '-' && !pb_after(word, "--") && pb_is_secret_name(flag);
    if (secret)
        pb_masker_learn(&node->masker, flag, word);
    add_event(node, PB_ARGUMENT, NULL, secret ? "***" : word, why);
    pb_strings_add(&node->extra, word);
    pb_facts_invalidate(node, NULL);
}

void pb_ledger_note(pb_node *node, const char *format, ...)
{
    PB_FORMAT_ARGUMENTS(text, format);
    add_event(node, PB_NOTE, NULL, text, NULL);
}

const char *pb_ledger_show(pb_node *node, const char *name, const char *value, bool *masked)
{
    const char *public = pb_is_secret_name(name) ? "***" : pb_node_redact(node, value);
    if (masked)
        *masked = !pb_equal(public, value);
    return pb_equal(public, "***") ? public : pb_pool_own(node->pool, pb_shell_quote(public));
}
