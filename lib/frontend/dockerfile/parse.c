/* Lines: directives, comments, continuations and here-documents. */
#include "frontend/dockerfile/parse.h"

#include "core/unicode.h"
#include "frontend/dockerfile/expand.h"
#include "frontend/dockerfile/parse_line.h"

typedef struct {
    pb_pool *pool;
    pb_dockerfile *file;
    const char *rest;
    pb_position at; /* of the line last read */
} reader;

/* Returns the next line without its line end, or NULL after the last. */
static char *next_line(reader *self)
{
    if (!*self->rest)
        return NULL;
    const char *start = self->rest, *end = strchrnul(start, '\n');
    self->rest = end + (*end == '\n');
    self->at.line++;
    while (end > start && end[-1] == '\r')
        end--;
    return pb_copy_n(start, end - start);
}

/* Returns the value of a line `# NAME = VALUE`, or NULL for another line. */
static char *directive_value(const char *line, const char *name)
{
    const char *at = pb_after(pb_unicode_skip_space(line), "#");
    if (!at || strncasecmp(at = pb_unicode_skip_space(at), name, strlen(name)) != 0)
        return NULL;
    at = pb_after(pb_unicode_skip_space(at + strlen(name)), "=");
    return at && *at ? pb_unicode_trimmed(at) : NULL;
}

/* Directives end at the first line that is not a known directive, even a blank one. */
static int read_directives(reader *self)
{
    enum { ESCAPE, SYNTAX, CHECK };
    static const char *const names[] = {"escape", "syntax", "check"};
    bool seen[PB_COUNT(names)] = {0};
    for (;;) {
        reader before = *self;
        PB_AUTO_FREE char *line = next_line(self);
        PB_AUTO_FREE char *value = NULL;
        size_t kind = 0;
        while (line && kind <= CHECK && !(value = directive_value(line, names[kind])))
            kind++;
        if (!value) {
            *self = before;
            return 0;
        }
        if (seen[kind])
            return pb_fail_at(self->at, "there are two %s directives; keep one", names[kind]);
        seen[kind] = true;
        if (kind == ESCAPE && !pb_equal(value, "\\") && !pb_equal(value, "`"))
            return pb_fail_at(self->at, "the escape character must be \\ or `, not \"%s\"", value);
        if (kind == ESCAPE)
            self->file->escape = *value;
        else if (kind == SYNTAX)
            self->file->syntax = pb_pool_own(self->pool, PB_STEAL(value));
    }
}

/* Leaves `joined` without data after the last instruction. */
static void join_lines(reader *self, pb_buffer *joined, pb_position *start)
{
    for (char escape = self->file->escape;;) {
        PB_AUTO_FREE char *line = next_line(self);
        if (!line)
            return;
        const char *text = pb_unicode_skip_space(line);
        if (!*text || *text == '#')
            continue;
        if (joined->data)
            text = line;
        else
            *start = self->at;
        const char *last = strchr(text, '\0') - 1;
        while (*last == ' ' || *last == '\t')
            last--;
        bool goes_on = *last == escape && (last == text || last[-1] != escape);
        pb_buffer_add(joined, text, goes_on ? (size_t)(last - text) : strlen(text));
        if (!goes_on)
            return;
    }
}

/* Reads a word such as 3<<-"EOF". `name` stays NULL for a word that opens no here-document. */
static int read_opener(const char *word, pb_heredoc *heredoc, char **name)
{
    const char *at = pb_after(word + strspn(word, PB_DIGITS), "<<");
    if (!at || strchr(at, '<'))
        return 0;
    heredoc->strips_tabs = *at == '-';
    PB_AUTO(pb_strings) names = {0};
    bool is_quoted = false;
    PB_TRY(pb_split_unexpanded(at + heredoc->strips_tabs, false, &names, &is_quoted));
    heredoc->expands = !is_quoted;
    if (names.count == 1)
        *name = pb_copy(*names.items);
    return 0;
}

/* `written` gains the body as it stands in the file, and the name that ends it. */
static int read_body(reader *self, pb_heredoc *heredoc, pb_buffer *written)
{
    PB_AUTO(pb_buffer) body = {0};
    for (const char *first = self->rest;;) {
        const char *start = self->rest;
        PB_AUTO_FREE char *line = next_line(self);
        if (!line)
            return pb_fail("the here-document %s never ends; put that name on a line of its own",
                           heredoc->name);
        size_t tabs = heredoc->strips_tabs ? strspn(line, "\t") : 0;
        if (pb_equal(line + tabs, heredoc->name)) {
            pb_buffer_printf(written, "\n%.*s%s", (int)(start - first), first, heredoc->name);
            heredoc->body = pb_pool_own(self->pool, pb_buffer_take(&body));
            return 0;
        }
        pb_buffer_add(&body, start + tabs, self->rest - start - tabs);
    }
}

static int read_heredocs(reader *self, pb_dockerfile_instruction *instruction)
{
    PB_AUTO(pb_strings) words = {0};
    if (pb_split_unexpanded(instruction->original, true, &words, NULL) < 0) {
        /* If the line cannot be split into words, BuildKit sees no here-documents in it. */
        pb_error_clear();
        return 0;
    }
    PB_AUTO(pb_buffer) written = {0};
    PB_POOL_LIST(self->pool, instruction->heredocs, words.count);
    instruction->heredocs.count = 0;
    PB_EACH (word, words) {
        pb_heredoc heredoc = {0};
        char *name = NULL;
        PB_TRY(read_opener(*word, &heredoc, &name));
        if (!name)
            continue;
        heredoc.name = pb_pool_own(self->pool, name);
        PB_TRY(read_body(self, &heredoc, &written));
        instruction->heredocs.items[instruction->heredocs.count++] = heredoc;
    }
    if (written.size && pb_equal(instruction->keyword, "ONBUILD"))
        instruction->rest =
            pb_pool_own(self->pool, pb_format("%s%s", instruction->rest, written.data));
    return 0;
}

static int read_instructions(reader *self)
{
    for (;;) {
        PB_AUTO(pb_buffer) line = {0};
        pb_dockerfile_instruction instruction = {0};
        join_lines(self, &line, &instruction.at);
        if (!line.data)
            return 0;
        bool takes_heredocs = false;
        if (pb_dockerfile_parse_line(self->pool, line.data, self->file->escape, &instruction,
                                     &takes_heredocs) < 0 ||
            (takes_heredocs && strstr(line.data, "<<") && read_heredocs(self, &instruction) < 0))
            return pb_error_locate(instruction.at);
        PB_PUSH(self->file->instructions, instruction);
    }
}

int pb_dockerfile_parse(pb_pool *pool, const char *name, const pb_buffer *text, pb_dockerfile *file)
{
    *file = (pb_dockerfile){.escape = '\\'};
    const char *all = pb_buffer_text(text);
    if (text->size > PB_DOCKERFILE_SIZE_LIMIT)
        return pb_fail_usage("%s has more than %d MiB; move its data to files and COPY them", name,
                             PB_DOCKERFILE_SIZE_LIMIT >> 20);
    if (strlen(all) != text->size)
        return pb_fail_usage("%s is not UTF-8; save it in that encoding", name);
    const char *carriage = strchr(all, '\r');
    if (carriage && carriage[1] && !strchr(all, '\n'))
        return pb_fail_usage("%s ends its lines with CR alone; save it with LF or CRLF", name);
    reader self = {pool, file, pb_skip_bom(all), {pb_pool_own(pool, pb_copy(name)), 0, 1}};
    PB_TRY(read_directives(&self));
    int status = read_instructions(&self);
    pb_pool_own(pool, file->instructions.items);
    if (status == 0 && !file->instructions.count)
        return pb_fail_usage("%s has no instructions; start it with FROM", name);
    return status;
}

const pb_heredoc *pb_dockerfile_heredoc(const pb_dockerfile_instruction *instruction,
                                        const char *word)
{
    PB_AUTO_FREE char *name = NULL;
    if (instruction->heredocs.count && read_opener(word, &(pb_heredoc){0}, &name) < 0)
        pb_error_clear();
    /* If two here-documents have the same name, BuildKit takes the last. */
    for (size_t i = instruction->heredocs.count; i-- > 0;)
        if (pb_equal(instruction->heredocs.items[i].name, name))
            return &instruction->heredocs.items[i];
    return NULL;
}
