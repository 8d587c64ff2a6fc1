#include "export/stage_files.h"

#include "core/progress.h"
#include "core/user_files.h"
#include "oci/tar.h"
#include "ops/selection.h"
#include "sandbox/ids.h"

bool pb_output_takes_files(const pb_location *output)
{
    return output->kind == PB_AT_FOLDER || output->kind == PB_AT_ROOTFS;
}

static int add_to_tar(const pb_staged_file *tar, const pb_selected_file *file, json_t *first_names)
{
    const struct stat *status = &file->status;
    pb_entry source = {AT_FDCWD, file->host, file->path};
    PB_AUTO_FREE char *inode =
        pb_format("%ju %ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
    PB_AUTO_FREE char *target = S_ISLNK(status->st_mode) ? pb_entry_target(&source) : NULL;
    if (S_ISLNK(status->st_mode) && !target)
        return -1;
    pb_tar_entry entry = {file->path,
                          target ?: pb_json_text(first_names, inode),
                          .mode = status->st_mode,
                          status->st_uid,
                          status->st_gid,
                          .time = PB_MAX(status->st_mtime, 0)};
    entry.type = target                      ? SYMTYPE
                 : entry.link                ? LNKTYPE
                 : S_ISDIR(status->st_mode)  ? DIRTYPE
                 : S_ISFIFO(status->st_mode) ? FIFOTYPE
                                             : REGTYPE;
    PB_AUTO(pb_xattrs) xattrs = {0};
    PB_AUTO_CLOSE int fd = -1;
    if (entry.type == REGTYPE) {
        PB_TRY(fd = pb_entry_open(&source));
        PB_TRY(pb_xattrs_read(fd, file->path, &xattrs));
        entry.xattrs = &xattrs;
        entry.size = status->st_size;
        if (status->st_nlink > 1)
            json_object_set_new(first_names, inode, json_string_nocheck(file->path));
    }
    PB_AUTO(pb_buffer) header = {0};
    pb_tar_add_header(&header, &entry);
    PB_TRY(pb_write_all(tar->fd, header.data, header.size, tar->path));
    if (entry.size)
        PB_TRY(pb_copy_bytes(fd, tar->fd, tar->path));
    return pb_write_all(tar->fd, pb_tar_zeros, pb_tar_padding(entry.size), tar->path);
}

static int write_tar(const pb_match *root, const char *path)
{
    PB_AUTO(pb_staged_file) tar = {0};
    PB_AUTO_JSON json_t *first_names = json_object();
    if (pb_ids_are_single())
        pb_say("output: warning: all files in %s are root's, since this host gives steps one uid; "
               "an image keeps their owners",
               path);
    PB_TRY(pb_user_make_parent(path) ?: pb_user_file_open(&tar, path));
    PB_EACH (file, root->files)
        if (*file->path)
            PB_TRY(add_to_tar(&tar, file, first_names));
    return pb_write_all(tar.fd, pb_tar_zeros, sizeof pb_tar_zeros, path)
               ?: pb_staged_file_commit(&tar);
}

int pb_stage_files_write(pb_build *build)
{
    PB_EACH (output, build->outputs) {
        if (!pb_output_takes_files(output))
            continue;
        PB_AUTO(pb_view) view = {0};
        PB_TRY(pb_steps_unpack(&build->shipped, &view.stack));
        PB_AUTO(pb_matches) all = {0};
        PB_TRY(pb_select(&view, &(pb_request){"/"}, &all));
        if (build->has_given_epoch)
            PB_EACH (file, all.items->files)
                file->status.st_mtim = (struct timespec){build->epoch};
        if ((output->kind == PB_AT_ROOTFS
                 ? write_tar(all.items, output->path)
                 : pb_user_make_directories(output->path) ?: pb_match_write(all.items, output->path, false)) < 0)
            return pb_error_attribute(output->text);
        pb_say("output: %s", output->text);
    }
    return 0;
}
