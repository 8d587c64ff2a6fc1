#include "source/docker_patterns.h"

#include "core/file.h"
#include "source/docker_pattern_syntax.h"

enum { FILE_LIMIT = 1 << 20 };

typedef struct {
    pb_wildcard pattern;
    bool is_exception;
    char *needle; /* text that every match has, which rules most paths out at once */
} rule;

struct pb_docker_patterns {
    PB_LIST(rule) rules;
};

int pb_dockerignore_read(const char *path, pb_strings *patterns)
{
    if (!pb_file_exists(path))
        return 0;
    PB_AUTO(pb_buffer) text = {0};
    PB_TRY(pb_file_read(path, FILE_LIMIT, &text));
    if (strlen(pb_buffer_text(&text)) != text.size)
        return pb_fail_usage("%s is not UTF-8; save it so", path);
    PB_AUTO(pb_strings) lines = pb_split(pb_skip_bom(pb_buffer_text(&text)), "\n");
    PB_EACH (line, lines) {
        const char *start = pb_unicode_skip_space(*line);
        if (**line == '#' || !*start)
            continue;
        PB_AUTO_FREE char *trimmed = pb_unicode_trimmed(start + (*start == '!'));
        PB_AUTO_FREE char *clean = *trimmed ? pb_path_clean(trimmed) : pb_copy("");
        pb_strings_addf(patterns, "%s%s", *start == '!' ? "!" : "",
                        clean + (*clean == '/' && clean[1]));
    }
    return 0;
}

/* The longest run of plain ASCII characters in a name. */
static char *needle_of(const pb_wildcard *pattern)
{
    PB_AUTO(pb_buffer) runs = {0};
    size_t start = 0, best = 0, best_size = 0;
    PB_EACH (term, *pattern) {
        const pb_character_range *range = term->ranges.items;
        if (term->kind != PB_WILDCARD_ONE || term->is_negated || term->ranges.count != 1 ||
            range->first != range->last || range->first >= 0x80 || range->first == '/') {
            start = runs.size;
            continue;
        }
        pb_buffer_add(&runs, &(char){(char)range->first}, 1);
        if (runs.size - start > best_size) {
            best = start;
            best_size = runs.size - start;
        }
    }
    return pb_copy_n(pb_buffer_text(&runs) + best, best_size);
}

int pb_docker_patterns_compile(const pb_strings *patterns, pb_docker_patterns **result)
{
    PB_OWNED(pb_docker_patterns) *self = pb_alloc(sizeof *self);
    PB_EACH (text, *patterns) {
        PB_AUTO_FREE char *trimmed = pb_unicode_trimmed(*text);
        if (!*trimmed)
            continue;
        PB_AUTO_FREE char *clean = pb_path_clean(trimmed);
        if (pb_equal(clean, "!"))
            return pb_fail("the pattern ! names nothing; write a path after it");
        PB_PUSH(self->rules, (rule){.is_exception = *clean == '!'});
        rule *added = &self->rules.items[self->rules.count - 1];
        PB_TRY(pb_docker_path_pattern_read(clean + added->is_exception, &added->pattern));
        added->needle = needle_of(&added->pattern);
    }
    *result = PB_STEAL(self);
    return 0;
}

void pb_docker_patterns_free(pb_docker_patterns *self)
{
    if (!self)
        return;
    PB_EACH (one, self->rules) {
        pb_wildcard_release(&one->pattern);
        free(one->needle);
    }
    free(self->rules.items);
    free(self);
}

/* `verdicts` has one for each folder on the way, and the last for the path itself. */
static void apply(const rule *one, const char *path, bool *verdicts)
{
    PB_AUTO(pb_wildcard_run) run = pb_wildcard_run_of(&one->pattern);
    pb_wildcard_start(&run, 0);
    for (bool holds = false;;) {
        uint32_t character = pb_unicode_next(&path);
        if (!character || character == '/') {
            holds |= *verdicts == one->is_exception && pb_wildcard_matched(&run) == 0;
            if (holds)
                *verdicts = !one->is_exception;
            verdicts++;
        }
        if (!character || (!holds && pb_wildcard_feed(&run, character) != 0))
            return;
    }
}

bool pb_docker_patterns_match(const pb_docker_patterns *self, const char *path)
{
    size_t depth = 0;
    for (const char *at = path; *at; at++)
        depth += *at == '/';
    PB_AUTO_FREE bool *verdicts = pb_alloc((depth + 1) * sizeof *verdicts);
    PB_EACH (one, self->rules)
        if (strstr(path, one->needle))
            apply(one, path, verdicts);
    return verdicts[depth];
}

/* Returns whether the pattern could go on to match more text. */
static bool feed(pb_wildcard_run *run, const char *text)
{
    pb_wildcard_start(run, 0);
    while (*text)
        if (pb_wildcard_feed(run, pb_unicode_next(&text)) != 0)
            return false;
    return true;
}

bool pb_docker_patterns_may_reinclude(const pb_docker_patterns *self, const char *folder)
{
    PB_AUTO_FREE char *prefix = pb_format("%s%s", folder, *folder ? "/" : "");
    PB_EACH (one, self->rules) {
        if (!one->is_exception)
            continue;
        PB_AUTO(pb_wildcard_run) run = pb_wildcard_run_of(&one->pattern);
        if (feed(&run, prefix))
            return true;
    }
    return false;
}

int pb_docker_name_match(const char *pattern, const char *name)
{
    PB_AUTO(pb_wildcard) terms = {0};
    PB_TRY(pb_docker_name_pattern_read(pattern, &terms));
    PB_AUTO(pb_wildcard_run) run = pb_wildcard_run_of(&terms);
    return feed(&run, name) && pb_wildcard_matched(&run) == 0;
}
