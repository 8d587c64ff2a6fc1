#include "hook/marker.h"

#include "hook/facts.h"
#include "hook/ledger.h"

#include <sys/stat.h>

static const char *short_hash(pb_node *node, const char *text)
{
    pb_digest digest = pb_digest_of_text(text);
    return pb_node_text(node, "%.8s", pb_digest_hex(&digest));
}

static const char *task_word(pb_node *node)
{
    PB_AUTO(pb_buffer) task = {0};
    pb_buffer_printf(&task, "%s %s", node->host, node->options->sysroot);
    for (const char *const *name = PB_ARGV("SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_PROCID",
                                           "OMPI_COMM_WORLD_RANK", "PMI_RANK");
         *name; name++)
        pb_buffer_printf(&task, " %s", getenv(*name) ?: "");
    return short_hash(node, task.data);
}

/* A hook is identified by its inode, because a container may have another hook at the same path. A
 * YAML hook's inputs count too, so it runs again if a launch script has changed them. */
static const char *hook_word(pb_node *node, const pb_hook *hook)
{
    struct stat status = {0};
    stat(hook->path, &status);
    PB_AUTO(pb_buffer) text = {0};
    pb_buffer_printf(&text, "%s %ju %ju", hook->name, (uintmax_t)status.st_dev,
                     (uintmax_t)status.st_ino);
    PB_AUTO(pb_strings) inputs = pb_split(hook->inputs ?: "", " ");
    const char *value;
    PB_EACH (name, inputs)
        if (pb_fact(node, *name, &value) == 0)
            pb_buffer_printf(&text, " %s", value);
    return short_hash(node, text.data);
}

static const char *default_word(pb_node *node, const char *name)
{
    return pb_node_text(node, "%s=%s", name, short_hash(node, getenv(name) ?: ""));
}

static pb_strings inherited_words(void)
{
    return pb_split(getenv(PB_MARKER) ?: "", " ");
}

bool pb_marker_has_default(pb_node *node, const char *name)
{
    PB_AUTO(pb_strings) words = inherited_words();
    return pb_strings_has(&words, default_word(node, name));
}

bool pb_marker_has_hook(pb_node *node, const pb_hook *hook)
{
    PB_AUTO(pb_strings) words = inherited_words();
    return words.count && pb_strings_has(&words, hook_word(node, hook));
}

void pb_marker_read(pb_node *node, bool afresh)
{
    PB_AUTO(pb_strings) words = inherited_words();
    if (!words.count || !*words.items)
        return;
    if (!afresh && pb_equal(words.items[0], task_word(node)))
        return;
    PB_EACH (word, words) {
        const char *name = pb_node_text(node, "%.*s", (int)strcspn(*word, "="), *word);
        if (pb_equal(*word, default_word(node, name)))
            pb_ledger_drop(node, name, NULL);
    }
    unsetenv(PB_MARKER);
}

const char *pb_marker_text(pb_node *node, bool all)
{
    PB_AUTO(pb_strings) words = inherited_words();
    if (!words.count)
        pb_strings_add(&words, task_word(node));
    PB_EACH (hook, node->hooks) {
        const char *word = all || hook->done ? hook_word(node, hook) : NULL;
        if (word && !pb_strings_has(&words, word))
            pb_strings_add(&words, word);
    }
    PB_EACH (event, node->events)
        if (event->kind == PB_DEFAULTED && pb_ledger_last(node, event->name) == event &&
            !pb_is_secret_name(event->name))
            pb_strings_add(&words, default_word(node, event->name));
    return pb_pool_own(node->pool, pb_strings_join(&words, " "));
}
