/* arg.NAME: the job's settings, in the spellings of argparse, Primus and Hydra. */
#include "hook/facts.h"

/* --ddp.nccl-ub counts as ddp.nccl_ub, and as nccl_ub. */
static void add_setting(json_t *facts, const char *word, const char *value)
{
    word += strspn(word, "-+");
    PB_AUTO_FREE char *name = pb_copy_n(word, strcspn(word, "="));
    for (char *c = name; (c = strchr(c, '-'));)
        *c = '_';
    pb_fact_set(facts, name, "%s", value);
    if (strchr(name, '.'))
        pb_fact_set(facts, strrchr(name, '.') + 1, "%s", value);
}

static int gather(pb_node *node, json_t *facts)
{
    /* The command of `sh -c` is one argument. */
    PB_AUTO_FREE char *job = pb_strings_join(&node->job, " ");
    PB_AUTO_FREE char *extra = pb_strings_join(&node->extra, " ");
    PB_AUTO_FREE char *line = pb_format("%s %s", job, extra);
    char *end = line;
    for (const char *c = line; *c; c++)
        if (!strchr("\"'\\", *c))
            *end++ = *c;
    *end = '\0';
    PB_AUTO(pb_strings) words = pb_split(line, " \t\n;");
    for (char **word = words.items; word && *word; word++) {
        const char *next = word[1];
        if (strchr(*word, '='))
            add_setting(facts, *word, strchr(*word, '=') + 1);
        else if (pb_after(*word, "--"))
            add_setting(facts, *word, next && !pb_after(next, "--") ? next : "true");
    }
    return 0;
}

const pb_probe pb_arg_probe = {"arg", "", "", gather};
