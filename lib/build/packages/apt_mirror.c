#include "build/packages/apt_mirror.h"

#include "sandbox/stack.h"

#define PARTS "etc/apt/sources.list.d"

/* One suite at one URL. */
typedef struct {
    const char *url, *suite, *components;
    const char *options; /* "[...] " of a line, or a stanza's other fields */
    bool is_stanza;
} source;

typedef struct {
    pb_pool *pool;
    PB_LIST(source) sources;
} source_list;

static void source_list_release(source_list *self)
{
    free(self->sources.items);
    pb_pool_free(self->pool);
}

static const char *keep(source_list *self, const char *text)
{
    return pb_pool_own(self->pool, pb_copy(text));
}

/* deb [OPTIONS] URL SUITE COMPONENTS */
static void read_line(source_list *self, char *line)
{
    *strchrnul(line, '#') = '\0';
    char *rest = pb_trim(line);
    if (!pb_after(rest, "deb ") && !pb_after(rest, "deb\t"))
        return;
    rest = pb_trim(rest + strlen("deb"));
    int length = *rest == '[' && strchr(rest, ']') ? (int)strcspn(rest, "]") + 1 : 0;
    PB_AUTO_FREE char *options = pb_format("%.*s%s", length, rest, length ? " " : "");
    PB_AUTO(pb_strings) words = pb_split(rest + length, " \t");
    if (words.count < 3)
        return;
    PB_AUTO_FREE char *components =
        pb_strings_join(&(pb_strings){words.items + 2, words.count - 2}, " ");
    PB_PUSH(self->sources, (source){keep(self, words.items[0]), keep(self, words.items[1]),
                                    keep(self, components), keep(self, options)});
}

static const char *value_of(const pb_strings *fields, const char *label)
{
    PB_EACH (field, *fields)
        if (strncasecmp(*field, label, strlen(label)) == 0)
            return *field + strlen(label);
    return "";
}

static void read_stanza(source_list *self, const pb_strings *fields)
{
    static const char space[] = " \t\n";
    PB_AUTO(pb_strings) types = pb_split(value_of(fields, "Types:"), space);
    PB_AUTO(pb_strings) urls = pb_split(value_of(fields, "URIs:"), space);
    PB_AUTO(pb_strings) suites = pb_split(value_of(fields, "Suites:"), space);
    PB_AUTO(pb_strings) enabled = pb_split(value_of(fields, "Enabled:"), space);
    const char *components = value_of(fields, "Components:");
    if (!pb_strings_has(&types, "deb") || !urls.count || !*components ||
        (enabled.count &&
         (strcasecmp(enabled.items[0], "no") == 0 || strcasecmp(enabled.items[0], "false") == 0)))
        return;
    PB_AUTO(pb_buffer) options = {0};
    PB_EACH (field, *fields) {
        bool is_own = false;
        for (const char *const *label = PB_ARGV("Types:", "URIs:", "Suites:", "Components:");
             *label; label++)
            is_own |= strncasecmp(*field, *label, strlen(*label)) == 0;
        if (!is_own)
            pb_buffer_printf(&options, "%s\n", *field);
    }
    PB_EACH (suite, suites)
        PB_PUSH(self->sources,
                (source){keep(self, urls.items[0]), keep(self, *suite), keep(self, components),
                         keep(self, pb_buffer_text(&options)), true});
}

/* A blank line ends a stanza, and an indented one continues a field. */
static void read_stanzas(source_list *self, char *text)
{
    PB_AUTO(pb_strings) fields = {0};
    for (char *line; (line = strsep(&text, "\n"));) {
        *strchrnul(line, '\r') = '\0';
        if (!line[strspn(line, " \t")]) {
            read_stanza(self, &fields);
            pb_strings_release(&fields);
        } else if (strchr(" \t", *line) && fields.count) {
            PB_AUTO_FREE char *start = fields.items[fields.count - 1];
            fields.items[fields.count - 1] = pb_format("%s\n%s", start, line);
        } else if (*line != '#') {
            pb_strings_add(&fields, line);
        }
    }
    read_stanza(self, &fields);
}

static int read_file(source_list *self, const pb_strings *stack, const char *path)
{
    PB_AUTO(pb_buffer) content = {0};
    PB_TRY(pb_stack_read(stack, path, &content));
    PB_AUTO_FREE char *text = pb_copy(pb_skip_bom(pb_buffer_text(&content)));
    if (pb_ends_with(path, ".sources"))
        return read_stanzas(self, text), 0;
    PB_AUTO(pb_strings) lines = pb_split(text, "\r\n");
    PB_EACH (line, lines)
        read_line(self, *line);
    return 0;
}

/* The distribution's own files come first, since vendors' repositories use its suites' names. */
static int read_sources(source_list *self, const pb_strings *stack)
{
    PB_AUTO(pb_strings)
    paths = pb_split(PARTS "/debian.sources " PARTS "/ubuntu.sources etc/apt/sources.list", " ");
    PB_AUTO(pb_strings) names = {0};
    PB_TRY(pb_stack_list_at(stack, PARTS, &names));
    PB_EACH (name, names) {
        PB_AUTO_FREE char *path = pb_path_join(PARTS, *name);
        if ((pb_ends_with(path, ".list") || pb_ends_with(path, ".sources")) &&
            !pb_strings_has(&paths, path))
            pb_strings_add(&paths, path);
    }
    PB_EACH (path, paths)
        PB_TRY(read_file(self, stack, *path));
    return 0;
}

/* Debian keeps these on a mirror of their own. */
static bool is_for_security(const char *suite)
{
    return pb_ends_with(suite, "-security") || pb_ends_with(suite, "/updates");
}

static const source *find_mirror(const source_list *self, const char *suite)
{
    PB_EACH (one, self->sources)
        if (is_for_security(one->suite) == is_for_security(suite))
            return one;
    return self->sources.count ? self->sources.items : NULL;
}

/* Ubuntu gives main, universe and multiverse a line each. */
static char *components_on(const source_list *self, const source *mirror)
{
    PB_AUTO(pb_strings) all = {0};
    PB_EACH (one, self->sources) {
        PB_AUTO(pb_strings) names = pb_split(one->components, " \t\n");
        PB_EACH (name, names)
            if (pb_equal(one->url, mirror->url) && !pb_strings_has(&all, *name))
                pb_strings_add(&all, *name);
    }
    return pb_strings_join(&all, " ");
}

int pb_apt_mirror_add_suite(const pb_runner *runner, const char *suite)
{
    PB_AUTO(source_list) self = {pb_pool_new()};
    PB_TRY(read_sources(&self, &runner->sandbox.stack));
    const source *mirror = find_mirror(&self, suite);
    if (!mirror)
        return pb_fail("the base's apt sources name no mirror to take the suite %s from", suite),
               pb_hint("give its whole `deb` line under apt_sources");
    PB_EACH (one, self.sources)
        if (pb_equal(one->suite, suite) && pb_equal(one->url, mirror->url))
            return 0;
    PB_AUTO_FREE char *components = components_on(&self, mirror);
    PB_AUTO_FREE char *path =
        pb_format(PARTS "/primusbuild-%s.%s", suite, mirror->is_stanza ? "sources" : "list");
    PB_AUTO_FREE char *text =
        mirror->is_stanza
            ? pb_format("Types: deb\nURIs: %s\nSuites: %s\nComponents: %s\n%s", mirror->url, suite,
                        components, mirror->options)
            : pb_format("deb %s%s %s %s\n", mirror->options, mirror->url, suite, components);
    return pb_file_put(runner->sandbox.injected, path, text) ?: 1;
}
