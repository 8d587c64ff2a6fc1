#include "oci/early_upload.h"

#include "core/file.h"
#include "core/threads.h"
#include "oci/registry.h"

enum { POLL_MICROSECONDS = 5000 };

struct pb_early_upload {
    pb_registry *registry;
    int fd;
    _Atomic bool growing;
    pb_digest digest; /* set before `growing` ends */
    bool asked;
    pb_helper helper;
};

static ssize_t follow(void *context, void *data, size_t room)
{
    pb_early_upload *self = context;
    ssize_t size = pb_read_growing(self->fd, data, room, &self->growing);
    if (!self->growing && !self->asked) {
        self->asked = true;
        if (*self->digest.text && pb_registry_has_blob(self->registry, &self->digest))
            *self->digest.text = '\0';
        if (!*self->digest.text)
            return 0;
    }
    pb_progress_advance(PB_MAX(size, 0));
    return size;
}

static int upload(void *context)
{
    pb_early_upload *self = context;
    pb_task_adopt(NULL); /* this thread outlives the step's task */
    struct stat status;
    while (self->growing && fstat(self->fd, &status) == 0 && status.st_size < PB_EARLY_UPLOAD_SIZE)
        usleep(POLL_MICROSECONDS);
    if (!self->growing)
        return 0;
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, "output", "pushing a layer as it is packed");
    pb_registry_stream_blob(self->registry,
                            &(pb_http_request){.source = follow, .source_context = self},
                            &self->digest);
    return 0;
}

pb_early_upload *pb_early_upload_start(const pb_location *output, bool skip_tls_check,
                                       const char *path)
{
    pb_early_upload *self = pb_alloc(sizeof *self);
    self->registry = pb_registry_new(output, (pb_registry_access){true, NULL, skip_tls_check});
    self->fd = open(path, O_RDONLY | O_CLOEXEC);
    self->growing = true;
    if (self->fd >= 0 && pb_helper_start(&self->helper, upload, self) == 0)
        return self;
    pb_early_upload_free(self);
    return NULL;
}

void pb_early_upload_finish(pb_early_upload *self, const pb_digest *digest)
{
    if (self->growing && digest)
        self->digest = *digest;
    self->growing = false;
}

void pb_early_upload_free(pb_early_upload *self)
{
    pb_early_upload_finish(self, NULL);
    pb_helper_join(&self->helper);
    pb_close_descriptor(&self->fd);
    pb_registry_free(self->registry);
    free(self);
}
