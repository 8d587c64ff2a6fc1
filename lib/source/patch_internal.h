/* What the files behind patch.h share: the parsed form of a patch, and the functions that read and
 * apply it. A pb_diff owns its text, files and hunks, and spans point into that text. */
#pragma once

#include "source/patch.h"

#include <sys/stat.h>

enum { PB_PATCH_SIZE_LIMIT = 256 << 20, PB_PATCHED_FILE_LIMIT = 1 << 30, PB_GITLINK = 0160000 };

/* Bytes of a text that outlives it. */
typedef struct {
    const char *data;
    size_t size;
} pb_span;

/* Takes the next line, with its end, off `rest`. It is empty at the end of the text. */
pb_span pb_span_take_line(pb_span *rest);
bool pb_span_starts(pb_span span, const char *prefix);
/* A copy of the line without its end. */
char *pb_span_text(pb_span line);

typedef struct {
    char sign;    /* ' ', '-' or '+' */
    pb_span text; /* without its line end */
    bool ends;    /* false for a file's last line, if that has no line end */
} pb_hunk_line;

typedef struct {
    long old_start, old_count, new_start, new_count;
    long leading, trailing; /* lines of context */
    PB_LIST(pb_hunk_line) lines;
    pb_span text;
} pb_hunk;

/* What a patch does to one file. */
typedef struct {
    char *old_name, *new_name; /* either may be NULL */
    char *old_id;              /* git's id of the old content, or the start of it */
    mode_t old_mode, new_mode; /* 0 if not given */
    bool is_git, has_prefixes;
    bool creates, deletes, renames, copies; /* the names of the last two have no a/ and b/ */
    bool rewrites, omits_binary;
    bool starts_commit, starts_mail;
    PB_LIST(pb_hunk) hunks;
    pb_span binary; /* from the line "literal" or "delta" on */
} pb_file_diff;

typedef struct {
    pb_buffer text; /* decoded; the spans point into it */
    PB_LIST(pb_file_diff) files;
    bool has_context_diff, names_binary_files;
} pb_diff;

/* Adds `text` to `plain`, with the bodies of its mails decoded. */
int pb_patch_decode_mails(pb_span text, pb_buffer *plain);
bool pb_patch_is_mail_start(pb_span line);

int pb_diff_parse(const pb_buffer *text, pb_diff *diff);
void pb_diff_release(pb_diff *diff);
/* These read what `rest` starts with, and take it off. */
void pb_diff_parse_git_header(pb_span *rest, pb_file_diff *file);
void pb_diff_parse_names(pb_span *rest, const char *git_line, pb_file_diff *file);

/* Where one of the file's names leads from the tree's root; NULL if it has too few parts, or would
 * leave the tree. */
char *pb_file_diff_path(const pb_file_diff *file, const char *name, int strip);
int pb_diff_find_strip(const pb_diff *diff, const char *tree);

/* These add the new content to `result`. Hunks that have moved are reported in `log`. */
int pb_hunks_apply(const pb_file_diff *file, pb_span old, pb_buffer *result, pb_buffer *log);
int pb_binary_apply(const pb_file_diff *file, pb_span old, pb_buffer *result);

/* Returns 1 if the tree has changed, 0 if not, or -1. */
int pb_diff_apply(const pb_diff *diff, const char *tree, int strip, pb_buffer *log);

#define PB_CAUSE "likely cause: "
#define PB_CAUSE_MOVED_ON                                                                          \
    PB_CAUSE "the source has changed where this applies; refresh the patch against the pinned "    \
             "version"
#define PB_CAUSE_DAMAGED PB_CAUSE "the patch was edited or cut off; make it again"
