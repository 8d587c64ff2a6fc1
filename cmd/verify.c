#include "verbs.h"

#include "core/progress.h"
#include "gpu/verdict.h"

#include <archive_entry.h>

const char *pb_transport_of(const char *path)
{
    PB_AUTO_FREE char *marker = pb_path_join(path, "oci-layout");
    if (pb_file_exists(marker))
        return "oci";
    PB_OWNED(pb_archive) *archive = archive_read_new();
    archive_read_support_filter_all(archive);
    archive_read_support_format_tar(archive);
    struct archive_entry *entry;
    if (archive_read_open_filename(archive, path, 64 << 10) != ARCHIVE_OK)
        return NULL;
    bool manifest = false, layers = false;
    while (archive_read_next_header(archive, &entry) == ARCHIVE_OK) {
        PB_AUTO_FREE char *name =
            pb_path_inside(archive_entry_pathname(entry) ?: "") ?: pb_copy("");
        if (pb_equal(name, "oci-layout"))
            return "oci-archive";
        manifest |= pb_equal(name, "manifest.json");
        layers |= pb_ends_with(name, ".tar");
    }
    return manifest && layers ? "docker-archive" : NULL;
}

static int scan_operand(const pb_scan *scan, const pb_build_options *options, const char *path)
{
    if (!pb_file_exists(path)) {
        PB_AUTO(pb_strings)
        transports = pb_split("oci: oci-archive: docker-archive: docker:// rootfs:", " ");
        PB_EACH (transport, transports)
            if (pb_after(path, *transport))
                return pb_scan_named_image(scan, options, path);
        return pb_fail_usage("there is no %s; an image in a registry is docker://REF", path);
    }
    PB_AUTO_CLOSE int fd = pb_file_open(path, O_RDONLY | O_NONBLOCK);
    PB_TRY(fd);
    struct stat status;
    char magic[8] = "";
    if (fstat(fd, &status) < 0 || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        return pb_fail_usage("%s is not a file or folder; save it to a file first", path);
    if (pread(fd, magic, sizeof magic - 1, 0) > 0 && pb_equal(magic, "!<thin>"))
        return pb_fail_usage("%s is a thin archive, which holds no code; name its objects", path);
    if (pb_scan_knows(fd, path))
        return pb_scan_file(scan, fd, path);
    /* An image that is named by a plain path must not be mistaken for a file without device
     * code. */
    const char *transport = pb_transport_of(path);
    PB_AUTO_FREE char *image = transport ? pb_format("%s:%s", transport, path) : NULL;
    if (image)
        return pb_scan_named_image(scan, options, image);
    if (pb_is_directory(path))
        return pb_scan_tree(scan, path, path);
    int result = pb_scan_archive(scan, fd, path);
    return result > 0 && pb_ends_with(path, ".whl") ? pb_fail("%s is a damaged wheel", path)
                                                    : result;
}

int pb_verb_verify(pb_arguments *arguments)
{
    PB_AUTO(pb_arch_list) arch = {0};
    if (arguments->build.arch && pb_arch_list_parse_flag(&arch, arguments->build.arch) < 0)
        return pb_error_report();
    PB_AUTO_JSON json_t *files = json_array();
    PB_EACH (path, arguments->operands)
        if (scan_operand(&(pb_scan){files}, &arguments->build, *path) < 0)
            return pb_error_report();
    pb_progress_stop();
    PB_AUTO_JSON json_t *verdict = pb_verdict_new(
        files, &(pb_verdict_rules){&arch, arguments->ignore, arguments->allow_ptx, arch.count > 0});
    PB_AUTO_JSON json_t *table = pb_verdict_table(verdict);
    if (arguments->json)
        pb_json_print(verdict);
    else if (json_array_size(files))
        pb_json_print_table(table);
    else
        puts("no device code");
    fflush(stdout);
    PB_JSON_EACH (name, json_object_get(verdict, "unchecked"))
        pb_warn("Intel code is not read, so %s is not checked", json_string_value(name));
    PB_AUTO(pb_strings) faults = {0};
    pb_verdict_faults(verdict, &faults);
    PB_EACH (fault, faults)
        pb_note("error: %s", *fault);
    return faults.count ? PB_EXIT_FAILED : 0;
}
