#include "build/packages/wheel_members.h"

#include "core/progress.h"
#include "core/tree.h"

#include <isa-l/igzip_lib.h>

enum { BLOCK_SIZE = 256 << 10 };
enum { WHEEL, OFFSET, DEFLATED_SIZE, SIZE, CRC };

typedef struct {
    pb_wheel_members *members;
    json_t *filled; /* members whose deflate stream can be reused */
    struct inflate_state state;
    uint8_t input[BLOCK_SIZE], output[BLOCK_SIZE];
} inflater;

void pb_wheel_members_release(pb_wheel_members *self)
{
    PB_EACH (fd, self->wheels) {
        /* Nothing reads the wheels again, so their page cache is freed for the next layer. */
        posix_fadvise(*fd, 0, 0, POSIX_FADV_DONTNEED);
        pb_close_descriptor(fd);
    }
    free(self->wheels.items);
    json_decref(self->deflated);
}

static uint64_t fact(const json_t *member, size_t which)
{
    return json_integer_value(json_array_get(member, which));
}

const pb_deflated *pb_wheel_members_find(const char *path, void *context)
{
    pb_wheel_members *self = context;
    const json_t *member = json_object_get(self->deflated, path);
    if (!member || fact(member, WHEEL) >= self->wheels.count)
        return NULL;
    self->found = (pb_deflated){self->wheels.items[fact(member, WHEEL)], fact(member, OFFSET),
                                fact(member, DEFLATED_SIZE), fact(member, CRC)};
    return &self->found;
}

/* Returns 1 if the stream ends exactly where the zip says, 0 if it ends before, or -1. */
static int inflate_into(inflater *self, const pb_deflated *from, uint64_t size, int fd,
                        const char *path)
{
    struct inflate_state *state = &self->state;
    isal_inflate_init(state);
    state->crc_flag = ISAL_GZIP_NO_HDR;
    uint64_t taken = 0, made = 0;
    for (bool moves = true; moves && state->block_state != ISAL_BLOCK_FINISH && made <= size;) {
        if (!state->avail_in) {
            ssize_t part = pread(from->fd, self->input, PB_MIN(from->size - taken, BLOCK_SIZE),
                                 (off_t)(from->offset + taken));
            state->next_in = self->input;
            taken += state->avail_in = PB_MAX(part, 0);
        }
        uint32_t offered = state->avail_in;
        state->next_out = self->output;
        state->avail_out = BLOCK_SIZE;
        if (isal_inflate(state) != ISAL_DECOMP_OK)
            break;
        size_t part = BLOCK_SIZE - state->avail_out;
        PB_TRY(pb_write_all(fd, self->output, part, path));
        pb_progress_advance(part);
        made += part;
        moves = part || state->avail_in < offered;
    }
    if (state->block_state != ISAL_BLOCK_FINISH || made != size || state->crc != from->crc)
        return pb_fail("/%s is damaged in its wheel", path);
    return taken == from->size && !state->avail_in && state->read_in_length < 8;
}

static int fill(const pb_entry *entry, void *context)
{
    inflater *self = context;
    const pb_deflated *from = pb_wheel_members_find(entry->path, self->members);
    if (!from || !S_ISREG(entry->status.st_mode) || entry->status.st_nlink > 1)
        return 0;
    json_t *member = json_object_get(self->members->deflated, entry->path);
    PB_AUTO_CLOSE int fd =
        openat(entry->parent, entry->name, O_WRONLY | O_TRUNC | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return pb_fail_errno("cannot write /%s", entry->path);
    int is_exact = inflate_into(self, from, fact(member, SIZE), fd, entry->path);
    PB_TRY(is_exact);
    return json_object_set(self->filled, entry->path, is_exact ? member : json_null());
}

int pb_wheel_members_inflate(pb_wheel_members *members, const char *root)
{
    PB_AUTO_JSON json_t *filled = json_object();
    PB_AUTO_FREE inflater *self = pb_alloc(sizeof *self);
    self->members = members;
    self->filled = filled;
    pb_progress_action("inflating", 0);
    PB_TRY(pb_tree_walk(root, fill, NULL, self));
    const char *path;
    json_t *member;
    void *next;
    json_object_foreach_safe (members->deflated, next, path, member) {
        member = json_object_get(filled, path);
        if (!member)
            return pb_fail("/%s of a wheel has not been laid out", path);
        if (json_is_null(member))
            json_object_del(members->deflated, path);
    }
    return 0;
}
