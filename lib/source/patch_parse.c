/* Finds the diffs among a patch's prose, and reads their hunks. */
#include "source/patch_internal.h"

#include "core/path.h"

/* Editors drop blank lines at the end of a file, and with them a hunk's last context. */
enum { MOST_LINES_CHOPPED = 3 };

void pb_diff_release(pb_diff *diff)
{
    PB_EACH (file, diff->files) {
        PB_EACH (hunk, file->hunks)
            free(hunk->lines.items);
        free(file->hunks.items);
        free(file->old_name);
        free(file->new_name);
        free(file->old_id);
    }
    free(diff->files.items);
    pb_buffer_release(&diff->text);
}

static int fail_at(const pb_diff *diff, const char *place, const char *what)
{
    size_t number = 1;
    for (const char *c = diff->text.data; c < place; c++)
        number += *c == '\n';
    return pb_fail("line %zu: %s", number, what), pb_hint(PB_CAUSE_DAMAGED);
}

static bool parse_range(char **at, const char *before, long *start, long *count)
{
    const char *digits = pb_after(*at, before);
    if (!digits || !strspn(digits, PB_DIGITS))
        return false;
    *start = strtol(digits, at, 10);
    *count = **at == ',' ? strtol(*at + 1, at, 10) : 1;
    return *start <= INT32_MAX && *count >= 0 && *count <= INT32_MAX;
}

static bool parse_ranges(pb_span line, pb_hunk *hunk)
{
    PB_AUTO_FREE char *text = pb_span_text(line);
    char *at = text;
    return parse_range(&at, "@@ -", &hunk->old_start, &hunk->old_count) &&
           parse_range(&at, " +", &hunk->new_start, &hunk->new_count);
}

static pb_hunk_line parse_hunk_line(pb_span line, bool drop_cr)
{
    line.size -= line.size && line.data[line.size - 1] == '\n';
    line.size -= drop_cr && line.size && line.data[line.size - 1] == '\r';
    /* Editors and mail programs eat the space before a blank or indented line of context. */
    if (!line.size || *line.data == '\t' || (line.size == 1 && *line.data == '\r'))
        return (pb_hunk_line){' ', line, true};
    return (pb_hunk_line){*line.data, {line.data + 1, line.size - 1}, true};
}

static int parse_hunk(const pb_diff *diff, pb_span *rest, bool drop_cr, pb_hunk *hunk)
{
    hunk->text.data = rest->data;
    if (!parse_ranges(pb_span_take_line(rest), hunk))
        return fail_at(diff, hunk->text.data, "this hunk's header is malformed");
    bool has_changed = false;
    for (long old = hunk->old_count, new = hunk->new_count; old || new;) {
        pb_span raw = pb_span_take_line(rest);
        pb_hunk_line line = parse_hunk_line(raw, drop_cr);
        if (line.sign == '#')
            continue;
        bool is_cut = !raw.size && (old != new || old > MOST_LINES_CHOPPED);
        old -= line.sign != '+';
        new -= line.sign != '-';
        if (is_cut || old < 0 || new < 0 || !line.sign || !strchr(" +-", line.sign))
            return fail_at(diff, raw.data, "the hunk's lines do not fit the counts in its header");
        if (pb_span_starts(*rest, "\\")) {
            pb_span_take_line(rest);
            line.ends = false;
        }
        has_changed |= line.sign != ' ';
        hunk->leading += !has_changed;
        hunk->trailing = line.sign == ' ' ? hunk->trailing + 1 : 0;
        PB_PUSH(hunk->lines, line);
    }
    hunk->text.size = rest->data - hunk->text.data;
    return has_changed ? 0 : fail_at(diff, hunk->text.data, "this hunk has only context");
}

static int parse_body(const pb_diff *diff, pb_span *rest, pb_file_diff *file)
{
    /* If the header ends in CRLF, the whole patch was saved so. */
    bool drop_cr = rest->data[-2] == '\r';
    if (pb_span_starts(*rest, "GIT binary patch")) {
        pb_span_take_line(rest);
        file->binary = *rest;
        return rest->size ? 0 : fail_at(diff, rest->data, "the binary change is missing");
    }
    while (pb_span_starts(*rest, "@@ -")) {
        PB_PUSH(file->hunks, (pb_hunk){0});
        PB_TRY(parse_hunk(diff, rest, drop_cr, &file->hunks.items[file->hunks.count - 1]));
    }
    /* A date in 1970 alone does not make a file new or gone. */
    if (!file->is_git) {
        const pb_hunk *first = file->hunks.items;
        file->creates &= first && !first->old_start;
        file->deletes &= first && !first->new_start;
    }
    return 0;
}

/* Diffs that were joined have nothing between them. But no commit renames a file that it also
 * edits in place, and git lists a commit's files once each. */
static bool follows_its_commit(const pb_diff *diff, const pb_file_diff *file)
{
    for (const pb_file_diff *other = file; !other->starts_commit && other-- > diff->files.items;) {
        PB_AUTO_FREE char *earlier = pb_file_diff_path(other, other->new_name, 1);
        PB_AUTO_FREE char *source = pb_file_diff_path(file, file->old_name, 1);
        if (pb_equal(earlier, source) && !other->rewrites && !other->renames && !other->copies)
            return true;
    }
    return false;
}

static bool starts_pair(pb_span rest, const char *first, const char *second)
{
    return pb_span_starts(pb_span_take_line(&rest), first) && pb_span_starts(rest, second);
}

static bool starts_context_diff(pb_span rest)
{
    return pb_span_starts(pb_span_take_line(&rest), "*** ") &&
           starts_pair(rest, "--- ", "********");
}

int pb_diff_parse(const pb_buffer *text, pb_diff *diff)
{
    const char *start = pb_skip_bom(pb_buffer_text(text));
    PB_TRY(pb_patch_decode_mails((pb_span){start, text->size - (start - pb_buffer_text(text))},
                                 &diff->text));
    bool new_mail = true, new_commit = true, in_message = false;
    for (pb_span rest = {diff->text.data, diff->text.size}; rest.size;) {
        bool is_git = pb_span_starts(rest, "diff --git "), is_context = starts_context_diff(rest);
        if (!is_git && !is_context && !starts_pair(rest, "--- ", "+++ ")) {
            pb_span line = pb_span_take_line(&rest);
            bool is_mail = pb_patch_is_mail_start(line);
            new_mail |= is_mail;
            in_message |= is_mail;
            new_commit |=
                is_mail || pb_span_starts(line, "commit ") || pb_span_starts(line, "Subject: ");
            diff->names_binary_files |= pb_span_starts(line, "Binary files ");
            if (!in_message && pb_span_starts(line, "@@ -") && parse_ranges(line, &(pb_hunk){0}))
                return fail_at(diff, line.data, "this hunk follows no file's name or other hunk");
            continue;
        }
        PB_PUSH(diff->files, (pb_file_diff){.starts_commit = new_commit, .starts_mail = new_mail});
        pb_file_diff *file = &diff->files.items[diff->files.count - 1];
        new_mail = new_commit = in_message = false;
        diff->has_context_diff |= is_context;
        if (is_git)
            pb_diff_parse_git_header(&rest, file);
        else
            pb_diff_parse_names(&rest, "", file);
        PB_TRY(parse_body(diff, &rest, file));
        file->starts_commit |= file->renames && follows_its_commit(diff, file);
    }
    return 0;
}

bool pb_patch_joins_commits(const pb_buffer *text)
{
    PB_AUTO(pb_diff) diff = {0};
    bool joins = false, moves = false;
    if (pb_diff_parse(text, &diff) < 0)
        pb_error_clear();
    PB_EACH (file, diff.files) {
        joins |= file->starts_commit && !file->starts_mail;
        moves |= file->renames || file->copies;
    }
    return joins && moves;
}
