#include "oci/tar_sink.h"

static la_ssize_t borrow(pb_archive *unused, void *relay, const void **data)
{
    return (la_ssize_t)pb_relay_borrow(relay, data);
}

static int read_tar(void *context)
{
    pb_tar_sink *sink = context;
    PB_OWNED(pb_archive) *archive = archive_read_new();
    archive_read_support_format_tar(archive);
    int result = archive_read_open(archive, &sink->relay, NULL, borrow, NULL) == ARCHIVE_OK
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
