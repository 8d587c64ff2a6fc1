/* Finds where hunks belong. Among repeated lines git and GNU patch choose differently, so git's
 * diffs are placed by git's rules. GNU patch's rules, which allow fuzz, apply to all the rest. */
#include "source/patch_internal.h"

enum { MOST_FUZZ = 2, REJECT_LINES_SHOWN = 40 };

/* A line's sign is '+' once a hunk has covered it. */
typedef PB_LIST(pb_hunk_line) lines;

static void lines_release(lines *list)
{
    free(list->items);
}

static lines lines_of(pb_span text)
{
    lines list = {0};
    for (pb_span line; (line = pb_span_take_line(&text)).size;) {
        bool ends = line.data[line.size - 1] == '\n';
        PB_PUSH(list, (pb_hunk_line){' ', {line.data, line.size - ends}, ends});
    }
    return list;
}

/* The hunk's old lines if `other` is '+', and its new ones if that is '-'. */
static lines side_of(const pb_hunk *hunk, char other)
{
    lines list = {0};
    PB_EACH (line, hunk->lines)
        if (line->sign != other)
            PB_PUSH(list, *line);
    return list;
}

static void write_line(pb_buffer *result, const pb_hunk_line *line)
{
    if (result->size && result->data[result->size - 1] != '\n')
        pb_buffer_add(result, "\n", 1);
    pb_buffer_add(result, line->text.data, line->text.size);
    pb_buffer_add(result, "\n", line->ends);
}

/* Whether `wanted` stands at `at`, apart from its first `head` and last `tail` lines. */
static bool matches(const lines *file, long at, const lines *wanted, long head, long tail)
{
    if (at < 0 || at + (long)wanted->count - tail > (long)file->count)
        return false;
    for (long i = head; i < (long)wanted->count - tail; i++) {
        const pb_hunk_line *a = &file->items[at + i], *b = &wanted->items[i];
        if (a->sign == '+' || a->ends != b->ends || a->text.size != b->text.size ||
            memcmp(a->text.data, b->text.data, a->text.size) != 0)
            return false;
    }
    return true;
}

/* The match from `first` to `last` that is nearest to `guess`, the later one of two; or -1. */
static long search(const lines *file, const lines *wanted, long guess, long first, long last,
                   long head, long tail)
{
    guess = PB_MAX(first, PB_MIN(guess, last));
    for (long step = 0; guess + step <= last || guess - step >= first; step++) {
        if (guess + step <= last && matches(file, guess + step, wanted, head, tail))
            return guess + step;
        if (guess - step >= first && guess - step <= last &&
            matches(file, guess - step, wanted, head, tail))
            return guess - step;
    }
    return -1;
}

static void log_offset(pb_buffer *log, long number, long line, long offset, long fuzz)
{
    if (!offset && !fuzz)
        return;
    pb_buffer_printf(log, "Hunk #%ld succeeded at %ld", number, line);
    if (fuzz)
        pb_buffer_printf(log, " with fuzz %ld", fuzz);
    if (offset)
        pb_buffer_printf(log, " (offset %ld line%s)", offset, offset == 1 ? "" : "s");
    pb_buffer_printf(log, ".\n");
}

static void splice(lines *file, long at, size_t removed, const lines *added)
{
    size_t after = file->count - at - removed;
    file->count = at + added->count + after;
    file->items = pb_resize(file->items, (file->count + removed + 1) * sizeof *file->items);
    memmove(file->items + at + added->count, file->items + at + removed,
            after * sizeof *file->items);
    for (size_t i = 0; i < added->count; i++)
        file->items[at + i] = (pb_hunk_line){'+', added->items[i].text, added->items[i].ends};
}

/* Returns false, and writes nothing, unless every hunk has context that matches exactly. */
static bool apply_as_git(const pb_file_diff *diff, pb_span old, pb_buffer *result, pb_buffer *log)
{
    PB_AUTO(lines) file = lines_of(old);
    PB_AUTO(pb_buffer) drift = {0};
    PB_EACH (hunk, diff->hunks) {
        PB_AUTO(lines) before = side_of(hunk, '+');
        PB_AUTO(lines) after = side_of(hunk, '-');
        long end = (long)file.count - (long)before.count, guess = PB_MAX(hunk->new_start - 1, 0);
        long at = search(&file, &before, guess, hunk->trailing ? 0 : PB_MAX(end, 0),
                         hunk->old_start <= 1 ? 0 : end, 0, 0);
        if (at < 0 || (!hunk->leading && !hunk->trailing))
            return false;
        log_offset(&drift, hunk - diff->hunks.items + 1, at + 1, at - guess, 0);
        splice(&file, at, before.count, &after);
    }
    PB_EACH (line, file)
        write_line(result, line);
    pb_buffer_printf(log, "%s", pb_buffer_text(&drift));
    return true;
}

/* Less context on one side means that the hunk stands at that end of the file. `done` lines have
 * been written already. */
static long locate(const lines *file, const pb_hunk *hunk, const lines *wanted, long guess,
                   long done, long fuzz)
{
    long context = PB_MAX(hunk->leading, hunk->trailing);
    long head = fuzz + hunk->leading - context, tail = fuzz + hunk->trailing - context;
    long end = (long)file->count - (long)wanted->count;
    if (!wanted->count)
        return guess < done ? -1 : PB_MIN(guess, end);
    /* A hunk is not moved back into written lines, though its context may start among them. */
    long earliest = PB_MAX(done - hunk->leading, PB_MIN(done, guess));
    long first = PB_MAX(earliest, tail < 0 ? PB_MAX(end, 0) : 0);
    long last = head < 0 && hunk->old_start <= 1 ? 0 : end + PB_MAX(tail, 0);
    return search(file, wanted, guess, first, last, PB_MAX(head, 0), PB_MAX(tail, 0));
}

static bool has_crlf(const lines *list)
{
    PB_EACH (line, *list)
        if (line->text.size && line->text.data[line->text.size - 1] == '\r')
            return true;
    return false;
}

static int reject(const pb_hunk *hunk, long number, const char *cause)
{
    (void)pb_fail("Hunk #%ld FAILED at %ld", number, hunk->old_start);
    pb_span rest = hunk->text;
    for (int i = 0; i < REJECT_LINES_SHOWN && rest.size; i++) {
        PB_AUTO_FREE char *line = pb_span_text(pb_span_take_line(&rest));
        (void)pb_hint("| %s", line);
    }
    return pb_hint("%s", cause);
}

static int apply_with_fuzz(const pb_file_diff *diff, pb_span old, pb_buffer *result, pb_buffer *log)
{
    PB_AUTO(lines) file = lines_of(old);
    long done = 0, offset = 0, growth = 0;
    PB_EACH (hunk, diff->hunks) {
        PB_AUTO(lines) before = side_of(hunk, '+');
        PB_AUTO(lines) after = side_of(hunk, '-');
        long number = hunk - diff->hunks.items + 1, start = hunk->old_start - (before.count > 0);
        long most_fuzz = PB_MIN(MOST_FUZZ, PB_MAX(hunk->leading, hunk->trailing)), fuzz = 0, at;
        while ((at = locate(&file, hunk, &before, start + offset, done, fuzz)) < 0) {
            if (number == 1 && after.count &&
                locate(&file, hunk, &after, hunk->new_start - 1, done, fuzz) >= 0)
                return reject(hunk, number,
                              PB_CAUSE "the source has this change already; drop the patch");
            if (++fuzz > most_fuzz)
                return reject(hunk, number,
                              has_crlf(&file) == has_crlf(&before) ? PB_CAUSE_MOVED_ON
                                                                   : PB_CAUSE
                                  "the patch and the file differ in line endings (CRLF "
                                  "and LF); make the patch again with git diff, and "
                                  "keep editors off it");
        }
        offset = at - start;
        log_offset(log, number, at + growth + 1, offset, fuzz);
        growth += hunk->new_count - hunk->old_count;
        /* Context comes from the file, since fuzz lets it differ. */
        PB_EACH (line, hunk->lines) {
            while (line->sign != ' ' && done < PB_MIN(at, (long)file.count))
                write_line(result, &file.items[done++]);
            if (line->sign == '+')
                write_line(result, line);
            done += line->sign == '-';
            at += line->sign != '+';
        }
    }
    while (done < (long)file.count)
        write_line(result, &file.items[done++]);
    return 0;
}

int pb_hunks_apply(const pb_file_diff *file, pb_span old, pb_buffer *result, pb_buffer *log)
{
    if (!file->hunks.count)
        return pb_buffer_add(result, old.data, old.size), 0;
    return file->is_git && apply_as_git(file, old, result, log)
               ? 0
               : apply_with_fuzz(file, old, result, log);
}
