#include "oci/compressor.h"

#include "core/file.h"
#include "core/progress.h"
#include "oci/codec.h"

#include <endian.h>
#include <isa-l/crc.h>
#include <pthread.h>
#include <stdatomic.h>

/* A worker holds about 6 MB, and all layers share this many workers. That is more than one reading
 * and hashing thread can keep busy. */
enum { MOST_WORKERS = 16, SPARE_CHUNKS = 2 };
/* A block stays in the CPU's cache between the read, the hash and the write. */
enum { SPLICE_BLOCK = 256 << 10 };

static atomic_int workers_left = MOST_WORKERS;

typedef struct {
    uint8_t *data;
    size_t size;
} chunk;

struct pb_compressor {
    int fd, wanted_workers, workers, chunk_count;
    pb_compression compression;
    pthread_t threads[MOST_WORKERS];
    chunk chunks[MOST_WORKERS + SPARE_CHUNKS];
    pb_relay *tee;
    pb_hasher tar_hasher, blob_hasher;
    uint64_t blob_size;
    /* A gzip blob is a chain of members, and these fields describe the open one. */
    bool has_header;
    uint32_t crc;
    uint64_t member_size;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    uint64_t filled, taken, written; /* counts of chunks */
    bool closing;
    pb_error *error;
};

static int emit(pb_compressor *self, const void *data, size_t size)
{
    pb_hasher_add(&self->blob_hasher, data, size);
    PB_TRY(pb_write_all(self->fd, data, size, "the layer"));
    pb_file_start_writeback(self->fd, self->blob_size, size);
    self->blob_size += size;
    return 0;
}

static int begin_member(pb_compressor *self)
{
    static const uint8_t header[] = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff};
    self->has_header = true;
    return emit(self, header, sizeof header);
}

static int end_member(pb_compressor *self, uint32_t crc, uint64_t size)
{
    const uint32_t trailer[] = {htole32(crc), htole32((uint32_t)size)};
    self->has_header = false;
    self->crc = self->member_size = 0;
    return emit(self, trailer, sizeof trailer);
}

static int emit_chunk(pb_compressor *self, const uint8_t *data, size_t size)
{
    if (!size)
        return pb_fail("%s compression failed", pb_compression_name(self->compression));
    if (self->compression == PB_GZIP && !self->has_header)
        PB_TRY(begin_member(self));
    return emit(self, data, size);
}

static void *work(void *argument)
{
    pb_compressor *self = argument;
    PB_AUTO(pb_codec) codec = {self->compression};
    PB_AUTO_FREE uint8_t *output = pb_resize(NULL, PB_CHUNK_BOUND);
    pthread_mutex_lock(&self->mutex);
    while (!self->closing || self->taken < self->filled) {
        if (self->taken == self->filled) {
            pthread_cond_wait(&self->changed, &self->mutex);
            continue;
        }
        uint64_t turn = self->taken++;
        const chunk *input = &self->chunks[turn % self->chunk_count];
        pthread_mutex_unlock(&self->mutex);
        size_t size = pb_codec_compress(&codec, input->data, input->size, output);
        pthread_mutex_lock(&self->mutex);
        while (self->written != turn)
            pthread_cond_wait(&self->changed, &self->mutex);
        pthread_mutex_unlock(&self->mutex);
        int result = emit_chunk(self, output, size);
        pthread_mutex_lock(&self->mutex);
        if (result < 0 && !self->error)
            self->error = pb_error_take();
        self->written++;
        pthread_cond_broadcast(&self->changed);
    }
    pthread_mutex_unlock(&self->mutex);
    pb_error_clear();
    return NULL;
}

pb_compressor *pb_compressor_new(int fd, pb_compression compression, int threads)
{
    pb_compressor *self = pb_alloc(sizeof *self);
    self->fd = fd;
    self->compression = compression;
    self->wanted_workers = PB_MIN(PB_MAX(threads, 1), MOST_WORKERS);
    self->chunk_count = 1;
    pthread_mutex_init(&self->mutex, NULL);
    pthread_cond_init(&self->changed, NULL);
    return self;
}

/* Every layer gets one worker, and more while the process has them to spare. */
static int start_workers(pb_compressor *self, int wanted)
{
    pthread_mutex_lock(&self->mutex);
    while (self->workers < wanted && (!self->workers || workers_left > 0) &&
           pthread_create(&self->threads[self->workers], NULL, work, self) == 0) {
        self->workers++;
        workers_left--;
    }
    self->chunk_count = self->workers + SPARE_CHUNKS;
    pthread_mutex_unlock(&self->mutex);
    return self->workers ? 0 : pb_fail("cannot start a thread; raise the limit on processes");
}

static void stop_workers(pb_compressor *self)
{
    pthread_mutex_lock(&self->mutex);
    self->closing = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->mutex);
    for (; self->workers; workers_left++)
        pthread_join(self->threads[--self->workers], NULL);
}

void pb_compressor_free(pb_compressor *self)
{
    stop_workers(self);
    for (int i = 0; i < self->chunk_count; i++)
        free(self->chunks[i].data);
    pb_hasher_release(&self->tar_hasher);
    pb_hasher_release(&self->blob_hasher);
    if (self->error)
        pb_error_raise(self->error);
    free(self);
}

void pb_compressor_tee(pb_compressor *self, pb_relay *relay)
{
    self->tee = relay;
}

static chunk *open_chunk(pb_compressor *self)
{
    chunk *current = &self->chunks[self->filled % self->chunk_count];
    if (!current->data)
        current->data = pb_resize(NULL, PB_CHUNK_SIZE);
    return current;
}

static int submit_chunk(pb_compressor *self, bool is_last)
{
    const chunk *full = open_chunk(self);
    if (self->tee)
        pb_relay_lend(self->tee, full->data, full->size);
    pb_hasher_add(&self->tar_hasher, full->data, full->size);
    if (self->compression == PB_GZIP)
        self->crc = crc32_gzip_refl(self->crc, full->data, full->size);
    self->member_size += full->size;
    pb_progress_advance(full->size);
    if (!self->workers)
        PB_TRY(start_workers(self, is_last ? 1 : self->wanted_workers));
    pthread_mutex_lock(&self->mutex);
    self->filled++;
    pthread_cond_broadcast(&self->changed);
    while (self->filled - self->written == (uint64_t)self->chunk_count)
        pthread_cond_wait(&self->changed, &self->mutex);
    pb_error *error = PB_STEAL(self->error);
    pthread_mutex_unlock(&self->mutex);
    self->chunks[self->filled % self->chunk_count].size = 0;
    return error ? pb_error_raise(error) : 0;
}

int pb_compressor_write(pb_compressor *self, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        chunk *current = open_chunk(self);
        size_t part = PB_MIN(size - done, PB_CHUNK_SIZE - current->size);
        memcpy(current->data + current->size, (const char *)data + done, part);
        done += part;
        if ((current->size += part) == PB_CHUNK_SIZE)
            PB_TRY(submit_chunk(self, false));
    }
    return 0;
}

int pb_compressor_write_file(pb_compressor *self, int fd, uint64_t size, const char *name)
{
    while (size) {
        chunk *current = open_chunk(self);
        ssize_t part =
            read(fd, current->data + current->size, PB_MIN(size, PB_CHUNK_SIZE - current->size));
        if (part <= 0)
            return part ? pb_fail_errno("cannot read %s", name)
                        : pb_fail("%s shrank while it was being read", name);
        size -= part;
        if ((current->size += part) == PB_CHUNK_SIZE)
            PB_TRY(submit_chunk(self, false));
    }
    return 0;
}

/* Writes out all that was given so far, and ends its member. */
static int flush(pb_compressor *self, bool is_last)
{
    static const uint8_t final_block[] = {1, 0, 0, 0xff, 0xff};
    if (open_chunk(self)->size || !self->filled)
        PB_TRY(submit_chunk(self, is_last));
    pthread_mutex_lock(&self->mutex);
    while (self->written < self->filled)
        pthread_cond_wait(&self->changed, &self->mutex);
    pb_error *error = PB_STEAL(self->error);
    pthread_mutex_unlock(&self->mutex);
    if (error)
        return pb_error_raise(error);
    if (!self->has_header)
        return 0;
    return emit(self, final_block, sizeof final_block)
               ?: end_member(self, self->crc, self->member_size);
}

static int hash_as_tar(pb_compressor *self, const void *data, size_t size)
{
    pb_hasher_add(&self->tar_hasher, data, size);
    pb_progress_advance(size);
    return 0;
}

static int pass_range(pb_compressor *self, int fd, uint64_t offset, uint64_t size, const char *name,
                      int (*take)(pb_compressor *, const void *, size_t))
{
    uint8_t *block = open_chunk(self)->data;
    for (uint64_t end = offset + size; offset < end;) {
        ssize_t part = pread(fd, block, PB_MIN(end - offset, SPLICE_BLOCK), (off_t)offset);
        if (part <= 0)
            return part ? pb_fail_errno("cannot read %s", name)
                        : pb_fail("%s shrank while it was being read", name);
        PB_TRY(take(self, block, part));
        offset += part;
    }
    return 0;
}

int pb_compressor_splice_file(pb_compressor *self, int fd, uint64_t size, const char *name,
                              const pb_deflated *deflated)
{
    if (self->compression != PB_GZIP || self->tee)
        return pb_compressor_write_file(self, fd, size, name);
    PB_TRY(flush(self, false) ?: begin_member(self));
    PB_TRY(pass_range(self, deflated->fd, deflated->offset, deflated->size, name, emit));
    PB_TRY(pass_range(self, fd, 0, size, name, hash_as_tar));
    return end_member(self, deflated->crc, size);
}

int pb_compressor_finish(pb_compressor *self, pb_layer *layer)
{
    PB_TRY(flush(self, true));
    stop_workers(self);
    *layer = (pb_layer){pb_hasher_finish(&self->tar_hasher), pb_hasher_finish(&self->blob_hasher),
                        (int64_t)self->blob_size, self->compression};
    return 0;
}
