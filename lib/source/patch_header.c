/* Parses the lines before a file's hunks: its names, its modes, and whether it is new or
 * deleted. */
#include "source/patch_internal.h"

#include <time.h>

enum { DAY = 24 * 60 * 60 };

/* Reads a name in C's quotes, and moves `at` past it. */
static char *unquote(const char **at)
{
    static const char letters[] = "abfnrtv", controls[] = "\a\b\f\n\r\t\v";
    pb_buffer name = {0};
    const char *c = *at + 1;
    for (; *c && *c != '"'; c++) {
        char byte = *c;
        if (byte == '\\' && strspn(c + 1, "01234567") >= 3) {
            byte = (char)((c[1] - '0') << 6 | (c[2] - '0') << 3 | (c[3] - '0'));
            c += 3;
        } else if (byte == '\\' && c[1]) {
            const char *letter = strchr(letters, *++c);
            byte = *(letter ? controls + (letter - letters) : c);
        }
        pb_buffer_add(&name, &byte, 1);
    }
    *at = c + (*c == '"');
    return pb_buffer_take(&name);
}

static char *whole_name(const char *text)
{
    return *text == '"' ? unquote(&text) : pb_copy(text);
}

static void replace(char **field, char *text)
{
    free(*field);
    *field = text;
}

/* diff -N dates a file that does not exist at the start of 1970. */
static bool is_epoch(const char *stamp)
{
    struct tm date = {0};
    const char *rest =
        strptime(stamp, " %Y-%m-%d %T", &date) ?: strptime(stamp, " %a %b %d %T %Y", &date);
    return rest && labs(timegm(&date)) <= DAY;
}

/* A name is quoted, or ends at the tab or the spaces before a timestamp. Returns whether the header
 * says that there is no such file. */
static bool parse_name(pb_span line, const char *git_line, char **name)
{
    PB_AUTO_FREE char *text = pb_span_text(line);
    const char *at = text + PB_MIN(strlen(text), strlen("--- "));
    at += strspn(at, " ");
    if (*at == '"') {
        replace(name, unquote(&at));
    } else {
        size_t length = strcspn(at, strchr(at, '\t') || strstr(git_line, at) ? "\t" : " ");
        while (!*git_line && length && at[length - 1] == ' ')
            length--;
        replace(name, pb_copy_n(at, length));
        at += length;
    }
    if (!pb_equal(*name, "/dev/null"))
        return is_epoch(at);
    replace(name, NULL);
    return true;
}

void pb_diff_parse_names(pb_span *rest, const char *git_line, pb_file_diff *file)
{
    pb_span old = pb_span_take_line(rest), new = pb_span_take_line(rest);
    if (file->renames || file->copies)
        return;
    file->creates |= parse_name(old, git_line, &file->old_name);
    file->deletes |= parse_name(new, git_line, &file->new_name);
}

static const char *without_prefix(const char *name)
{
    return strchr(name, '/') ? strchr(name, '/') + 1 : name;
}

/* Names may hold spaces, so the line is split where its halves name the same file. */
static void split_names(const char *pair, pb_file_diff *file)
{
    for (const char *gap = pair; (gap = strchr(gap, ' ')); gap++) {
        PB_AUTO_FREE char *first = pb_copy_n(pair, gap - pair);
        PB_AUTO_FREE char *old = whole_name(first);
        PB_AUTO_FREE char *new = whole_name(gap + 1);
        bool same = pb_equal(without_prefix(old), without_prefix(new));
        if (same || !file->old_name) {
            file->has_prefixes = same && !pb_equal(old, new);
            replace(&file->old_name, PB_STEAL(old));
            replace(&file->new_name, PB_STEAL(new));
        }
        if (same)
            return;
    }
}

static mode_t mode_in(const char *text)
{
    return (mode_t)strtoul(text, NULL, 8);
}

/* Returns false for a line that is no part of the header. */
static bool parse_git_line(const char *line, pb_file_diff *file)
{
    const char *value;
    if ((value = pb_after(line, "old mode ") ?: pb_after(line, "deleted file mode "))) {
        file->old_mode = mode_in(value);
        file->deletes |= *line == 'd';
    } else if ((value = pb_after(line, "new mode ") ?: pb_after(line, "new file mode "))) {
        file->new_mode = mode_in(value);
        file->creates |= pb_after(line, "new file") != NULL;
    } else if ((value = pb_after(line, "rename from ") ?: pb_after(line, "copy from "))) {
        replace(&file->old_name, whole_name(value));
        *(*line == 'r' ? &file->renames : &file->copies) = true;
    } else if ((value = pb_after(line, "rename to ") ?: pb_after(line, "copy to "))) {
        replace(&file->new_name, whole_name(value));
    } else if ((value = pb_after(line, "index "))) {
        replace(&file->old_id, pb_copy_n(value, strspn(value, PB_HEX)));
        if (strchr(value, ' '))
            file->old_mode = mode_in(strchr(value, ' '));
    } else if (pb_after(line, "dissimilarity index ")) {
        file->rewrites = true;
    } else if (pb_after(line, "Binary files ")) {
        file->omits_binary = true;
    } else {
        return pb_after(line, "similarity index ");
    }
    return true;
}

void pb_diff_parse_git_header(pb_span *rest, pb_file_diff *file)
{
    PB_AUTO_FREE char *first = pb_span_text(pb_span_take_line(rest));
    file->is_git = true;
    split_names(first + strlen("diff --git "), file);
    for (pb_span ahead = *rest; ahead.size; *rest = ahead) {
        PB_AUTO_FREE char *line = pb_span_text(pb_span_take_line(&ahead));
        if (pb_after(line, "--- ") && pb_span_starts(ahead, "+++ "))
            pb_diff_parse_names(rest, first, file);
        if (!parse_git_line(line, file))
            break;
    }
}
