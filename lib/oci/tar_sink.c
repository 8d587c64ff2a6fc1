#include "oci/tar_sink.h"

#include "oci/tar.h"

/* This skips nothing. It only notes that the next bytes are not a file's content. */
static la_int64_t note_skip(pb_archive *unused, void *context, la_int64_t bytes)
{
    pb_tar_sink *sink = context;
    sink->skipped_to = sink->size + bytes;
    return 0;
}

/* `umoci insert` leaves out the padding after the last file, and runtimes take that. */
static la_ssize_t borrow(pb_archive *unused, void *context, const void **data)
{
    pb_tar_sink *sink = context;
    size_t size = pb_relay_borrow(&sink->relay, data);
    if (!size && sink->skipped_to == sink->size + pb_tar_padding(sink->size)) {
        *data = pb_tar_zeros;
        size = pb_tar_padding(sink->size);
    }
    sink->size += size;
    return (la_ssize_t)size;
}

static int read_tar(void *context)
{
    pb_tar_sink *sink = context;
    PB_OWNED(pb_archive) *archive = archive_read_new();
    archive_read_support_format_tar(archive);
    int result = archive_read_open2(archive, sink, NULL, borrow, note_skip, NULL) == ARCHIVE_OK
                     ? sink->read_entries(archive, sink->context)
                     : pb_fail("this is not a tar archive");
    pb_relay_close(&sink->relay);
    return result;
}

int pb_tar_sink_start(pb_tar_sink *sink, pb_entries_reader *read_entries, void *context)
{
    *sink = (pb_tar_sink){PB_RELAY_INITIALIZER, .read_entries = read_entries, .context = context};
    return pb_helper_start(&sink->helper, read_tar, sink);
}

int pb_tar_sink_finish(pb_tar_sink *sink)
{
    if (sink->helper.running)
        pb_relay_close(&sink->relay);
    return pb_helper_join(&sink->helper);
}

int pb_unpack_layer_entries(pb_archive *archive, void *dir)
{
    return pb_unpack(archive, dir, &(pb_unpack_options){.image = true, .layer = true});
}
