#include "build/foreign_code.h"

#include "core/progress.h"
#include "sandbox/stack.h"
#include "source/unpack.h"

#include <archive_entry.h>

enum { PATHS_SHOWN = 5 };

const pb_platform *pb_foreign_platform_of(const pb_entry *entry, const pb_platform *own)
{
    if (!S_ISREG(entry->status.st_mode) || entry->status.st_size < PB_ELF_START_SIZE)
        return NULL;
    PB_AUTO_CLOSE int fd = openat(entry->parent, entry->name, O_RDONLY | O_CLOEXEC);
    const pb_platform *found = pb_platform_of_file(fd);
    return found == own ? NULL : found;
}

static bool is_in_bin(const char *name)
{
    PB_AUTO_FREE char *path = pb_path_in_root(name);
    const char *rest = pb_after(path, "usr/") ?: path;
    return pb_after(rest, "bin/") || pb_after(rest, "sbin/");
}

int pb_platform_of_rootfs(const char *path, const pb_platform **platform)
{
    PB_OWNED(pb_archive) *archive = archive_read_new();
    archive_read_support_filter_all(archive);
    archive_read_support_format_tar(archive);
    if (archive_read_open_filename(archive, path, 1 << 20) != ARCHIVE_OK)
        return pb_archive_failure(archive);
    struct archive_entry *entry;
    *platform = NULL;
    for (int result;
         !*platform && (result = archive_read_next_header(archive, &entry)) != ARCHIVE_EOF;) {
        if (result < ARCHIVE_WARN)
            return pb_archive_failure(archive);
        char start[PB_ELF_START_SIZE];
        if (is_in_bin(archive_entry_pathname(entry) ?: "") &&
            archive_read_data(archive, start, sizeof start) == sizeof start)
            *platform = pb_platform_of_elf(start, sizeof start);
    }
    return 0;
}

typedef struct {
    pb_step *step;
    pb_strings stack;
    const char *tree;
} search;

static void search_release(search *self)
{
    pb_strings_release(&self->stack);
}

/* A file that a later step replaces or deletes is not in the image. */
static int note_entry(const pb_entry *entry, void *context)
{
    search *self = context;
    if (!pb_foreign_platform_of(entry, self->step->platform))
        return 0;
    PB_AUTO_FREE char *shown = pb_stack_find(&self->stack, entry->path, NULL);
    if (shown && pb_path_within(shown, self->tree))
        json_array_append_new(pb_record_member(self->step->record, &pb_field_foreign),
                              json_string(entry->path) ?: json_string("?"));
    return 0;
}

static int scan(pb_step *step)
{
    PB_AUTO(search) self = {step};
    PB_TRY(pb_steps_unpack(&step->below, &self.stack));
    PB_EACH (tree, self.stack)
        PB_TRY(pb_tree_walk(self.tree = *tree, note_entry, NULL, &self));
    return 0;
}

/* This is only a warning, since cross compilers and emulators bring such files on purpose. */
static int warn(pb_step *step)
{
    PB_AUTO(pb_strings) paths = pb_json_to_strings(pb_record_get(step->record, &pb_field_foreign));
    for (size_t i = 0; i < PB_MIN(paths.count, PATHS_SHOWN); i++)
        pb_say("%s: warning: /%s is for another CPU, and cannot run on %s", step->name,
               paths.items[i], step->platform->name);
    if (paths.count > PATHS_SHOWN)
        pb_say("%s: warning: and so are %zu more files", step->name, paths.count - PATHS_SHOWN);
    return 0;
}

void pb_foreign_code_add(pb_build *build, const char *name, const pb_steps *steps)
{
    static const pb_step_kind kind = {
        .make = scan, .accept = warn, .runs_nothing = true, .is_check = true};
    if (build->options->platform && steps->count)
        pb_step_input(pb_step_new(build, name, &kind, steps, false), "purpose",
                      "finding code for another CPU");
}
