/* The table of instructions, and what all of them need. */
#include "frontend/dockerfile/lowering.h"

#include "frontend/dockerfile/expand.h"

#include <ctype.h>

enum { ANY = INT32_MAX };

static const struct instruction {
    const char *keyword;
    pb_instruction_function *lower;
    size_t fewest_words, most_words;
    const char *flags; /* one that needs a value ends in "=", and one that may repeat in "=*" */
} instructions[] = {
    {"ADD", pb_lower_copy, 2, ANY, "chown= chmod= link keep-git-dir checksum= unpack exclude=*"},
    {"ARG", pb_lower_arg, 1, ANY},
    {"CMD", pb_lower_command, 0, ANY},
    {"COPY", pb_lower_copy, 2, ANY, "from= chown= chmod= link parents exclude=*"},
    {"ENTRYPOINT", pb_lower_command, 0, ANY},
    {"ENV", pb_lower_env, 2, ANY},
    {"EXPOSE", pb_lower_expose, 1, ANY},
    {"FROM", NULL, 1, 3, "platform="},
    {"HEALTHCHECK", pb_lower_healthcheck, 1, ANY,
     "interval= timeout= start-period= start-interval= retries="},
    {"LABEL", pb_lower_label, 2, ANY},
    {"MAINTAINER", pb_lower_maintainer, 1, 1},
    {"ONBUILD", pb_lower_onbuild, 0, ANY},
    {"RUN", pb_lower_run, 0, ANY, "mount=* network= security= device=*"},
    {"SHELL", pb_lower_shell, 1, ANY},
    {"STOPSIGNAL", pb_lower_stop_signal, 1, 1},
    {"USER", pb_lower_user, 1, 1},
    {"VOLUME", pb_lower_volume, 1, ANY},
    {"WORKDIR", pb_lower_workdir, 1, 1},
};

static const struct instruction *find(const pb_line *line)
{
    const struct instruction *found = instructions;
    while (!pb_equal(found->keyword, line->keyword) &&
           found < instructions + PB_COUNT(instructions) - 1)
        found++;
    return found;
}

int pb_parse_switch(const char *name, const char *value, bool *result)
{
    *result = value && (strcasecmp(value, "true") == 0 || pb_equal(value, "1"));
    return !value || *result || strcasecmp(value, "false") == 0 || pb_equal(value, "0")
               ? 0
               : pb_fail_usage("%s takes true or false, not \"%s\"", name, value);
}

static int check_flag(const pb_line *line, size_t index)
{
    const char *flag = line->flags.items[index];
    PB_AUTO_FREE char *name = pb_copy_n(flag, strcspn(flag, "="));
    PB_AUTO(pb_strings) known = pb_split(find(line)->flags ?: "", " ");
    pb_suggestion suggestion = {.word = name};
    PB_EACH (entry, known) {
        bool takes_value = strchr(*entry, '='), repeats = strchr(*entry, '*');
        (*entry)[strcspn(*entry, "=")] = '\0';
        pb_suggestion_offer(&suggestion, *entry);
        if (!pb_equal(*entry, name))
            continue;
        if (!repeats && pb_line_flag(&(pb_line){.flags = {line->flags.items, index}}, name))
            return pb_fail_usage("--%s is given twice; leave out one", name);
        if (takes_value)
            return flag[strlen(name)]
                       ? 0
                       : pb_fail_usage("--%s needs a value, as in --%s=VALUE", name, name);
        return pb_parse_switch(name, pb_line_flag(line, name), &(bool){0});
    }
    (void)pb_fail_usage("%s has no flag --%s", line->keyword, name);
    return suggestion.best ? pb_hint("did you mean --%s?", suggestion.best) : -1;
}

int pb_line_check(const pb_line *line)
{
    const struct instruction *rule = find(line);
    for (size_t i = 0; i < line->flags.count; i++)
        PB_TRY(check_flag(line, i));
    if (line->words.count < rule->fewest_words)
        return pb_fail_usage("%s needs %s", line->keyword,
                             rule->lower == pb_lower_copy ? "a source and a destination"
                             : rule->fewest_words > 1     ? "a name and a value"
                                                          : "an argument");
    return line->words.count > rule->most_words
               ? pb_fail_usage("%s has too many arguments", line->keyword)
               : 0;
}

int pb_line_lower(pb_lowering *self, pb_stage *stage, const pb_line *line)
{
    return find(line)->lower(self, stage, line);
}

const char *pb_line_flag(const pb_line *line, const char *name)
{
    const char *value = NULL;
    PB_EACH (flag, line->flags) {
        const char *rest = pb_after(*flag, name);
        if (rest && (!*rest || *rest == '='))
            value = *rest ? rest + 1 : "true";
    }
    return value;
}

int pb_lowering_expand(const pb_lowering *self, const pb_strings *env, const char *word,
                       const char **result)
{
    char *text = NULL;
    if (word && pb_expand_word(&(pb_expansion){self->file.escape, env}, word, &text) < 0)
        return pb_error_set_kind(PB_ERROR_USAGE);
    *result = pb_pool_own(self->build->pool, text);
    return 0;
}

int pb_fields_parse(const char *text, pb_strings *fields)
{
    for (const char *c = text; *c; c += *c == ',') {
        PB_AUTO(pb_buffer) field = {0};
        bool is_quoted = *c == '"';
        for (c += is_quoted; *c && (is_quoted ? *c != '"' || c[1] == '"' : *c != ','); c++) {
            pb_buffer_add(&field, c, 1);
            c += is_quoted && *c == '"';
        }
        if (is_quoted && (*c++ != '"' || (*c && *c != ',')))
            return pb_fail_usage("a quote in \"%s\" must enclose a whole field", text);
        for (char *name = field.data; name && *name && *name != '='; name++)
            *name = (char)tolower((unsigned char)*name);
        pb_strings_add(fields, pb_buffer_text(&field));
    }
    return 0;
}
