#include "oci/output_job.h"

#include "core/integrity_stamp.h"
#include "core/process.h"
#include "core/user_files.h"
#include "oci/layout_index.h"
#include <fcntl.h>
#include <sys/file.h>

static int place_blob(size_t index, void *context)
{
    const pb_output_job *self = context;
    const pb_layer *blob = &self->blobs.items[index];
    PB_AUTO_FREE char *path =
        pb_format("%s/blobs/sha256/%s", self->dir, pb_digest_hex(&blob->digest));
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size == blob->size &&
        ((pb_file_has_stamp(&status) && !self->image->repairs) ||
         pb_file_check(path, &blob->digest)))
        return 0;
    PB_TRY(pb_output_fetch_blob(index, context));
    PB_TRY(pb_store_check_old_blob(self->image->store, &blob->digest));
    PB_AUTO_FREE char *stored = pb_store_blob_path(self->image->store, &blob->digest);
    PB_TRY(pb_user_file_link_or_copy(stored, path));
    pb_file_stamp(path);
    return 0;
}

/* A build that was suspended may hold a shared cache's lock for ever. */
static int await_lock(const pb_output_job *self, const char *path)
{
    pb_wait_budget *wait_budget = self->image->wait_budget;
    for (double began = pb_now(); wait_budget; usleep(10000)) {
        PB_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0 || flock(fd, LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            break;
        if (!pb_wait_budget_allows_stall(wait_budget, pb_now() - began))
            return pb_wait_budget_failure();
    }
    return 0;
}

static int add_to_layout(pb_output_job *self, const char *dir)
{
    self->dir = dir;
    PB_AUTO_FREE char *marker = pb_path_join(dir, "oci-layout");
    PB_AUTO_FREE char *blobs = pb_path_join(dir, "blobs/sha256");
    PB_AUTO_FREE char *index = pb_path_join(dir, "index.json");
    PB_AUTO_FREE char *lock = pb_path_partial(index);
    if (!pb_is_layout(dir)) {
        PB_TRY(pb_file_write(marker, PB_LAYOUT_MARKER, strlen(PB_LAYOUT_MARKER)));
        pb_user_file_adopt(marker);
    }
    PB_TRY(pb_user_make_directories(blobs));
    PB_TRY(pb_output_for_each_blob(self, place_blob));
    PB_TRY(await_lock(self, lock));
    PB_AUTO_JSON json_t *entry = pb_output_entry_new(self->image, self->tag);
    return pb_layout_set_tag(dir, entry);
}

bool pb_is_layout(const char *dir)
{
    PB_AUTO_FREE char *marker = pb_path_join(dir, "oci-layout");
    return pb_file_exists(marker);
}

int pb_output_to_layout(pb_output_job *self, const char *dir)
{
    if (pb_is_directory(dir))
        return add_to_layout(self, dir);
    PB_AUTO(pb_scratch) partial = {pb_path_partial(dir)};
    PB_AUTO_FREE char *image = pb_path_join(partial.path, "image");
    PB_AUTO_FREE char *lock_path = pb_path_join(partial.path, "lock");
    PB_TRY(pb_user_make_directories(partial.path));
    PB_AUTO_CLOSE int lock = pb_file_lock(lock_path);
    if (pb_is_directory(dir)) /* another build made it while we waited */
        return add_to_layout(self, dir);
    PB_TRY(lock);
    pb_user_file_adopt(lock_path);
    PB_TRY(pb_tree_remove(image));
    PB_TRY(pb_user_make_directories(image));
    PB_TRY(add_to_layout(self, image));
    return rename(image, dir) < 0 ? pb_fail_errno("cannot make %s", dir) : 0;
}
