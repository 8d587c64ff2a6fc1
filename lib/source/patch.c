#include "source/patch.h"

#include "core/digest.h"
#include "core/process.h"
#include "core/progress.h"
#include "source/unpack.h"

enum { PATCH_SIZE_LIMIT = 256 << 20, DEEPEST_STRIP = 12, REJECT_LINES_SHOWN = 40 };

int pb_patch_read(const char *path, pb_buffer *text)
{
    PB_AUTO_CLOSE int fd = pb_file_open(path, O_RDONLY);
    PB_TRY(fd);
    PB_OWNED(pb_archive) *archive = archive_read_new();
    archive_read_support_filter_all(archive);
    archive_read_support_format_raw(archive);
    archive_read_support_format_empty(archive);
    struct archive_entry *entry;
    if (archive_read_open_fd(archive, fd, 1 << 16) != ARCHIVE_OK)
        return pb_archive_failure(archive), pb_context("%s", path);
    char block[64 << 10];
    la_ssize_t size = archive_read_next_header(archive, &entry) == ARCHIVE_OK;
    while (size > 0 && (size = archive_read_data(archive, block, sizeof block)) > 0) {
        pb_buffer_add(text, block, size);
        if (text->size > PATCH_SIZE_LIMIT)
            return pb_fail("%s is larger than the limit of 256 MiB", path);
    }
    if (size < 0)
        return pb_archive_failure(archive), pb_context("%s", path);
    /* Editors drop the last line end, and patch takes that for a cut-off file. */
    if (!text->size || text->data[text->size - 1] != '\n')
        pb_buffer_printf(text, "%s", strstr(pb_buffer_text(text), "\r\n") ? "\r\n" : "\n");
    return 0;
}

/* The name in a header: quoted, or up to the tab or the spaces before a timestamp. */
static void add_header_name(pb_strings *names, const char *start)
{
    size_t length = strcspn(start, "\t\r\n");
    if (*start == '"')
        length = strcspn(++start, "\"\n");
    else if (start[length] != '\t')
        length = strcspn(start, " \r\n");
    PB_AUTO_FREE char *name = pb_copy_n(start, length);
    if (*name && !pb_equal(name, "/dev/null"))
        pb_strings_take(names, PB_STEAL(name));
}

static pb_strings named_files(const char *text)
{
    pb_strings names = {0};
    for (const char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
        const char *next = end + 1, *pair = pb_after(line, "diff --git ");
        if ((pb_after(line, "--- ") && pb_after(next, "+++ ")) ||
            (pb_after(line, "*** ") && pb_after(next, "--- "))) {
            add_header_name(&names, line + 4);
            add_header_name(&names, next + 4);
        } else if (pair && pair[strcspn(pair, " \n")] == ' ') {
            add_header_name(&names, pair);
            add_header_name(&names, strchr(pair, ' ') + 1);
        }
    }
    return names;
}

/* NULL if the name has too few parts, or would leave the tree. */
static char *place_of(const char *tree, const char *name, int strip)
{
    for (; strip > 0; strip--) {
        if (!(name = strchr(name, '/')))
            return NULL;
        name += strspn(name, "/");
    }
    PB_AUTO_FREE char *inside = *name == '/' ? NULL : pb_path_inside(name);
    return inside && *inside ? pb_path_join(tree, inside) : NULL;
}

/* The level at which most names are files of the tree. For a patch that only creates files, a/
 * and b/ decide, else the first level whose folders exist. */
static int find_strip(const pb_strings *names, const char *tree)
{
    int best = -1, first_with_folders = -1;
    size_t most_found = 0;
    bool git_style = true;
    PB_EACH (name, *names)
        git_style &= pb_after(*name, "a/") || pb_after(*name, "b/");
    for (int strip = git_style; strip <= DEEPEST_STRIP; strip++) {
        size_t found = 0, folders = 0;
        PB_EACH (name, *names) {
            PB_AUTO_FREE char *path = place_of(tree, *name, strip);
            PB_AUTO_FREE char *folder = path ? pb_path_parent(path) : NULL;
            found += path && pb_file_exists(path);
            folders += folder && pb_is_directory(folder);
        }
        if (found > most_found) {
            most_found = found;
            best = strip;
        }
        if (folders && first_with_folders < 0)
            first_with_folders = strip;
    }
    return best >= 0 ? best : git_style ? 1 : PB_MAX(first_with_folders, 0);
}

static pb_digest state_of(const pb_strings *names, const char *tree, int strip)
{
    pb_hasher hasher = {0};
    PB_EACH (name, *names) {
        PB_AUTO_FREE char *path = place_of(tree, *name, strip);
        struct stat status;
        pb_digest digest = {""};
        if (!path || lstat(path, &status) < 0)
            continue;
        if (S_ISREG(status.st_mode))
            pb_digest_of_file(path, &digest);
        else if (readlink(path, digest.text, sizeof digest.text - 1) < 0)
            continue;
        pb_hasher_printf(&hasher, "%s %o %s", path, status.st_mode, digest.text);
    }
    return pb_hasher_finish(&hasher);
}

static const char *likely_cause(const char *output)
{
    static const struct {
        const char *sign, *cause;
    } causes[] = {
        {"different line endings", "the patch and the file differ in line endings (CRLF and LF); "
                                   "make the patch again with git diff, and keep editors off it"},
        {"previously applied", "the source has this change already; drop the patch"},
        {"already exists", "the source has this file already; drop that part of the patch"},
        {"can't find file", "the file is not in this source: it has moved, or the patch was made "
                            "in another folder and needs `strip`"},
        {"dangerous", "a file name in the patch leads out of the source"},
        {"binary diffs", "GNU patch cannot apply binary changes; add the file as a source"},
        {"malformed", "the patch was edited, and its line counts no longer fit; make it again"},
        {"Only garbage", "the patch's hunks are missing or damaged; make it again"},
    };
    for (size_t i = 0; i < PB_COUNT(causes); i++)
        if (strstr(output, causes[i].sign))
            return causes[i].cause;
    return "the source has changed where this hunk applies; refresh the patch against the pinned "
           "version";
}

static int explain_failure(const pb_patch_job *job, int strip, const char *output,
                           const char *rejects_path)
{
    (void)pb_fail("the patch %s does not apply (strip %d)", job->name, strip);
    PB_AUTO(pb_strings) lines = pb_split(output, "\n");
    PB_EACH (line, lines) {
        *strchrnul(*line, '\r') = '\0';
        char *tail = strstr(*line, " -- saving rejects");
        (void)pb_hint("%.*s", (int)(tail ? (size_t)(tail - *line) : strlen(*line)), *line);
    }
    PB_AUTO(pb_buffer) rejects = {0};
    if (pb_file_exists(rejects_path))
        PB_TRY(pb_file_read(rejects_path, PATCH_SIZE_LIMIT, &rejects));
    PB_AUTO(pb_strings) hunk = pb_split(pb_buffer_text(&rejects), "\r\n");
    for (size_t i = 0; i < PB_MIN(hunk.count, REJECT_LINES_SHOWN); i++)
        (void)pb_hint("| %s", hunk.items[i]);
    return pb_hint("likely cause: %s", likely_cause(output));
}

static void report_drift(const pb_patch_job *job, const char *output)
{
    PB_AUTO(pb_strings) lines = pb_split(output, "\n");
    const char *file = "";
    PB_EACH (line, lines) {
        file = pb_after(*line, "patching file ") ?: file;
        if (pb_after(*line, "Hunk #"))
            pb_note("%s%s: %s: %s", strstr(*line, "fuzz") ? "warning: " : "", job->name, file,
                    *line);
    }
}

int pb_patch_apply(const pb_patch_job *job, const char *tree, const char *scratch, pb_buffer *log)
{
    const char *text = pb_skip_bom(job->text->data);
    PB_AUTO(pb_strings) names = named_files(text);
    if (!names.count)
        return pb_fail("the patch %s changes nothing: it holds no unified diff; make one with "
                       "git diff or diff -u",
                       job->name);
    /* For git's form of this notice, patch makes an empty file and succeeds. */
    if (strstr(text, "\nBinary files ") && strstr(text, "diff --git "))
        return pb_fail(
            "the patch %s leaves out a binary file's change; take that part out, and add "
            "the file as a source",
            job->name);
    if (strstr(text, "\nBinary files "))
        pb_warn("the patch %s names binary files that differ, and does not change them", job->name);
    int strip = job->strip >= 0 ? job->strip : find_strip(&names, tree);
    PB_AUTO_FREE char *input = pb_path_join(scratch, "patch");
    PB_AUTO_FREE char *rejects = pb_path_join(scratch, "rejects");
    PB_AUTO_FREE char *level = pb_format("-p%d", strip);
    PB_TRY(pb_file_write(input, text, job->text->size - (text - job->text->data)));
    pb_digest before = state_of(&names, tree, strip);
    PB_AUTO(pb_buffer) output = {0};
    int status = pb_process_run(
        &(pb_command){PB_ARGV("patch", level, "--batch", "--forward", "--no-backup-if-mismatch",
                              "--get=0", "--reject-file", rejects, "--input", input),
                      PB_ARGV("LC_ALL=C"), tree, .output = &output});
    if (status < 0)
        return pb_hint("install GNU patch");
    pb_buffer_printf(log, "applying %s with %s\n%s", job->name, level, output.data);
    if (status != 0)
        return explain_failure(job, strip, output.data, rejects);
    pb_digest after = state_of(&names, tree, strip);
    if (pb_digest_equal(&before, &after))
        return pb_fail("the patch %s changes nothing: its old and new lines are the same; drop it",
                       job->name);
    report_drift(job, output.data);
    return 0;
}
