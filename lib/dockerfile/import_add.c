/* What only ADD does: archives, downloads and repositories. */
#include "dockerfile/import_copy.h"

#include "frontend/dockerfile/lower.h"
#include "source/url.h"

#include <archive.h>
#include <archive_entry.h>

/* `filter` is tar's flag for the compression. */
static void unpack(pb_importing *self, const pb_copying *copy, const char *from, const char *filter)
{
    if (*copy->owner || copy->excluded.count)
        pb_importing_note(self, true, "--chown and --exclude are left out for an archive");
    if (*filter && !pb_equal(filter, " -z"))
        pb_importing_note(self, false, "it is unpacked in the image, whose tar must manage%s",
                          filter);
    const char *to = WORD(pb_importing_path(self, "/", copy->to));
    if (copy->links && !*copy->mode)
        pb_import_step_run(self, copy->step, "(pb_link=1; docker_folder %s)", to);
    pb_import_step_run(self, copy->step,
                       "docker_folder %s && docker_keeping %s/ tar -xpf %s%s --numeric-owner -C %s",
                       to, to, from, filter, to);
    self->chain->cannot_pin_now = true;
}

static const struct {
    int code;
    const char *flag, *endings;
} filters[] = {
    {ARCHIVE_FILTER_GZIP, " -z", ".gz .tgz"}, {ARCHIVE_FILTER_BZIP2, " -j", ".bz2 .tbz .tbz2"},
    {ARCHIVE_FILTER_XZ, " -J", ".xz .txz"},   {ARCHIVE_FILTER_ZSTD, " --zstd", ".zst .tzst"},
    {ARCHIVE_FILTER_NONE, "", ".tar"},
};

/* Reads the rest of the archive, starting at `entry`. */
static bool has_tmp_files(struct archive *archive, struct archive_entry *entry)
{
    do {
        PB_AUTO_FREE char *name = pb_path_inside(archive_entry_pathname(entry) ?: "");
        if (name && pb_after(name, "tmp/"))
            return true;
    } while (archive_read_next_header(archive, &entry) == ARCHIVE_OK);
    return false;
}

/* Returns tar's flag for the compression, or NULL if the file is no archive. Like BuildKit, it goes
 * by the content. `fills_tmp` may be NULL. */
static const char *filter_of_file(const char *path, bool *fills_tmp)
{
    struct archive *archive = archive_read_new();
    struct archive_entry *entry;
    const char *flag = NULL;
    for (size_t i = 0; i < PB_COUNT(filters); i++)
        archive_read_support_filter_by_code(archive, filters[i].code);
    archive_read_support_format_tar(archive);
    if (archive_read_open_filename(archive, path, 1 << 16) == ARCHIVE_OK &&
        archive_filter_count(archive) <= 2 &&
        archive_read_next_header(archive, &entry) == ARCHIVE_OK)
        for (size_t i = 0; i < PB_COUNT(filters); i++)
            flag = archive_filter_code(archive, 0) == filters[i].code ? filters[i].flag : flag;
    if (flag && fills_tmp)
        *fills_tmp |= has_tmp_files(archive, entry);
    archive_read_free(archive);
    return flag;
}

static void add_git(pb_importing *self, const pb_copying *copy, const char *address)
{
    const char *hash = strchrnul(address, '#'), *ref = hash + (*hash != '\0'),
               *colon = strchrnul(ref, ':');
    if (copy->excluded.count || memchr(address, '?', hash - address))
        return pb_importing_note(self, true,
                                 "ADD of a repository with --exclude or a query is left out");
    json_t *source =
        json_pack("{s:s, s:s*}", "git", LITERAL(TEXT("%.*s", (int)(hash - address), address)),
                  "keep_git", copy->keeps_git && !*colon ? "true" : NULL);
    if (copy->checksum || colon > ref)
        pb_importing_set_ref(
            self, source,
            pb_value_of(self, copy->checksum ?: TEXT("%.*s", (int)(colon - ref), ref)));
    if (copy->keeps_git)
        pb_importing_note(self, false, "its .git has the whole history, and no remote");
    const char *from = pb_import_step_source(self, copy->step, source);
    pb_copying_place(
        self, copy,
        *colon ? TEXT("%s%s", from, WORD(pb_importing_path(self, "/", colon + 1))) : from, ".");
}

static void add_url(pb_importing *self, const pb_copying *copy, pb_value url)
{
    const char *text = pb_ends_with(copy->to, "/") ? pb_importing_freeze(self, url) : url.text;
    const char *path = strstr(text, "://") + strlen("://");
    path += strcspn(path, "/?#");
    PB_AUTO_FREE char *plain = pb_url_unescape(TEXT("%.*s", (int)strcspn(path, "?#"), path));
    const char *name = pb_path_name(pb_importing_path(self, "/", plain ?: ""));
    if (copy->checksum && !pb_after(copy->checksum, "sha256:"))
        return pb_importing_note(self, true, "ADD is left out, since its checksum is no SHA-256");
    json_t *source =
        json_pack("{s:s, s:s, s:s*}", "url", pb_importing_plain(self, url), "extract", "false",
                  "sha256", copy->checksum ? pb_after(copy->checksum, "sha256:") : NULL);
    const char *dir = pb_import_step_source(self, copy->step, source);
    const char *from = TEXT("%s/\"$(ls -A %s)\"", dir, dir);
    for (size_t i = 0; copy->unpacks == 1 && i < PB_COUNT(filters); i++)
        if (pb_is_among(strrchr(name, '.') ?: "", filters[i].endings))
            return unpack(self, copy, from, filters[i].flag);
    if (copy->unpacks == 1)
        pb_importing_note(self, false,
                          "it is not unpacked, since its name is not that of an archive");
    pb_import_step_run(self, copy->step, "chmod 600 %s", from);
    pb_copying_place(self, copy, from, *name ? name : "__unnamed__");
}

bool pb_importing_add_archive(pb_importing *self, const pb_copying *copy, const char *path,
                              const char *from)
{
    bool at_top = pb_equal(pb_importing_path(self, "/", copy->to), "/");
    const char *filter =
        copy->unpacks ? filter_of_file(path, at_top ? &copy->step->names_tmp : NULL) : NULL;
    if (filter)
        unpack(self, copy, from, filter);
    return filter;
}

bool pb_importing_add_remote(pb_importing *self, const pb_copying *copy, pb_value source)
{
    if (!pb_is_remote_source(source.text))
        return false;
    if (pb_is_git_source(source.text))
        add_git(self, copy, pb_importing_freeze(self, source));
    else
        add_url(self, copy, source);
    return true;
}
