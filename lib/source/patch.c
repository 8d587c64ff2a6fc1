#include "source/patch_internal.h"

#include "core/process.h"
#include "core/progress.h"
#include "source/unpack.h"

enum { NOT_FOUND = 127 };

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
        if (text->size > PB_PATCH_SIZE_LIMIT)
            return pb_fail("%s is larger than the limit of 256 MiB", path);
    }
    if (size < 0)
        return pb_archive_failure(archive), pb_context("%s", path);
    /* Editors drop the last line end, and patch takes that for a cut-off file. */
    if (!text->size || text->data[text->size - 1] != '\n')
        pb_buffer_printf(text, "%s", strstr(pb_buffer_text(text), "\r\n") ? "\r\n" : "\n");
    return 0;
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

/* Context diffs are rare, and are left to GNU patch. It gets none of the variables that steer it.
 */
static int run_gnu_patch(const pb_diff *diff, const char *tree, int strip, const char *scratch,
                         pb_buffer *log)
{
    PB_AUTO_FREE char *input = pb_path_join(scratch, "patch");
    PB_AUTO_FREE char *level = pb_format("-p%d", strip);
    PB_AUTO_FREE char *path = pb_format("PATH=%s", pb_getenv("PATH") ?: "/usr/bin:/bin");
    PB_TRY(pb_file_write(input, diff->text.data, diff->text.size));
    int status = pb_process_run(&(pb_command){
        PB_ARGV("env", "-i", path, "patch", level, "--batch", "--forward",
                "--no-backup-if-mismatch", "--get=0", "--reject-file=-", "--input", input),
        .dir = tree, .output = log});
    if (status < 0 || status == NOT_FOUND)
        return pb_fail("it is a context diff, which needs GNU patch"),
               pb_hint("install patch, or make the diff again with diff -u");
    if (status == 0)
        return 1;
    (void)pb_fail("GNU patch has refused it");
    PB_AUTO(pb_strings) lines = pb_split(pb_buffer_text(log), "\r\n");
    PB_EACH (line, lines)
        (void)pb_hint("%s", *line);
    return -1;
}

static int check_content(const pb_patch_job *job, const pb_diff *diff)
{
    if (!diff->files.count)
        return pb_fail("the patch %s changes nothing: it holds no unified diff; make one with "
                       "git diff or diff -u",
                       job->name);
    PB_EACH (file, diff->files)
        if (file->omits_binary && !file->deletes)
            return pb_fail("the patch %s leaves out a binary file's change, that of %s; make it "
                           "with git format-patch or git diff --binary",
                           job->name, file->new_name ?: "");
    if (diff->names_binary_files)
        pb_warn("the patch %s names binary files that differ, and does not change them", job->name);
    return 0;
}

/* The folder that the patch applies in, without symlinks; or NULL. */
static char *find_root(const pb_patch_job *job, const char *tree)
{
    PB_AUTO_FREE char *top = realpath(tree, NULL);
    PB_AUTO_FREE char *named = pb_path_join(tree, job->subdir ?: "");
    PB_AUTO_FREE char *root = realpath(named, NULL);
    if (top && root && pb_path_within(root, top) && pb_is_directory(root))
        return PB_STEAL(root);
    (void)pb_fail("the patch %s has the subdir \"%s\", but the source has no such folder",
                  job->name, job->subdir ?: "");
    return NULL;
}

int pb_patch_apply(const pb_patch_job *job, const char *tree, const char *scratch, pb_buffer *log)
{
    PB_AUTO(pb_diff) diff = {0};
    if (pb_diff_parse(job->text, &diff) < 0)
        return pb_context("the patch %s is malformed", job->name);
    PB_TRY(check_content(job, &diff));
    PB_AUTO_FREE char *root = find_root(job, tree);
    if (!root)
        return -1;
    int strip = job->strip >= 0 ? job->strip : pb_diff_find_strip(&diff, root);
    PB_AUTO(pb_buffer) output = {0};
    int changed = diff.has_context_diff ? run_gnu_patch(&diff, root, strip, scratch, &output)
                                        : pb_diff_apply(&diff, root, strip, &output);
    pb_buffer_printf(log, "applying %s with -p%d\n%s", job->name, strip, pb_buffer_text(&output));
    if (changed < 0)
        return pb_context("the patch %s does not apply (strip %d)", job->name, strip);
    if (!changed)
        return pb_fail("the patch %s changes nothing: its old and new lines are the same; drop it",
                       job->name);
    report_drift(job, pb_buffer_text(&output));
    return 0;
}
