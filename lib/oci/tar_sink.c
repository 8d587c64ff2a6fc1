#include "oci/tar_sink.h"

#include "oci/tar.h"

/* `umoci insert` leaves out the padding after the last file, and runtimes take that. */
static la_ssize_t borrow(pb_archive *unused, void *context, const void **data)
{
    pb_tar_sink *sink = context;
    size_t size = pb_relay_borrow(&sink->relay, data);
    if (!size) {
        *data = pb_tar_zeros;
        size = sink->size > PB_TAR_BLOCK ? pb_tar_padding(sink->size) : 0;
    }
    sink->size += size;
    return (la_ssize_t)size;
}

static int read_tar(void *context)
{
    pb_tar_sink *sink = context;
    PB_OWNED(pb_archive) *archive = archive_read_new();
    archive_read_support_format_tar(archive);
    int result = archive_read_open(archive, sink, NULL, borrow, NULL) == ARCHIVE_OK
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
