#include "shm.h"

#include "monitor.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/statvfs.h>

/* Three groups of eight ranks fit into the 64 MiB that a container has by default. */
enum { RING_BUDGET = 16 << 20, LARGEST_RING = 512 << 10, SMALLEST_RING = 8 << 10 };
/* The reader can start on a piece while the next is written. */
enum { PIECE_BYTES = 32 << 10 };

typedef struct {
    uint64_t bytes, signature;
} message_head;

/* Our own threads take no signals, so a handler runs on the thread that joins. */
static _Thread_local char path_in_use[48];

void comm_shm_abandon(void)
{
    if (*path_in_use)
        unlink(path_in_use);
}

/* Every page is allocated now, because a later write to a full /dev/shm would raise SIGBUS. */
static primuscomm_status create(const char *name, size_t bytes, int32_t ranks)
{
    AUTO_CLOSE int fd = shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
    if (fd < 0)
        return FAIL(PRIMUSCOMM_SYSTEM_ERROR, "cannot make a file in /dev/shm: %m");
    int error;
    while ((error = posix_fallocate(fd, 0, (off_t)bytes)) == EINTR)
        continue;
    struct statvfs space = {0};
    fstatvfs(fd, &space);
    if (error)
        return FAIL(PRIMUSCOMM_NO_MEMORY,
                    "%d ranks need %zu bytes in /dev/shm, which has %ju free (%s); give the "
                    "container a larger --shm-size",
                    ranks, bytes, (uintmax_t)space.f_bavail * space.f_frsize, strerror(error));
    return PRIMUSCOMM_OK;
}

static primuscomm_status share(primuscomm_group *group, const char *name, comm_buffer *memory,
                               primuscomm_status (*barrier)(primuscomm_group *))
{
    if (group->peers[group->rank].local_rank == 0 && memory->bytes)
        TRY(create(name, memory->bytes, group->local_size));
    TRY(barrier(group));
    AUTO_CLOSE int fd = memory->bytes ? shm_open(name, O_RDWR, 0) : -1;
    void *start =
        fd < 0 ? MAP_FAILED : mmap(NULL, memory->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (start == MAP_FAILED && memory->bytes)
        return FAIL(PRIMUSCOMM_SYSTEM_ERROR, "cannot map /dev/shm%s: %m", name);
    memory->data = memory->bytes ? start : NULL;
    return barrier(group);
}

primuscomm_status comm_shm_map(primuscomm_group *group, comm_buffer *memory,
                               primuscomm_status (*barrier)(primuscomm_group *))
{
    int32_t leader = 0;
    while (group->peers[leader].local_rank != 0)
        leader++;
    char name[40];
    snprintf(name, sizeof name, "/primuscomm-%016" PRIx64,
             group->peer_info[leader].salt + group->shm->mappings++);
    snprintf(path_in_use, sizeof path_in_use, "/dev/shm%s", name);
    primuscomm_status status = share(group, name, memory, barrier);
    /* Every rank unlinks the file, so that nothing is left behind if its creator dies. */
    shm_unlink(name);
    *path_in_use = '\0';
    return status;
}

void comm_shm_unmap(comm_buffer *memory)
{
    if (memory->data)
        munmap(memory->data, memory->bytes);
    *memory = (comm_buffer){0};
}

static primuscomm_status setup_barrier(primuscomm_group *group)
{
    char nothing = 0;
    return comm_setup_allgather(group, &nothing, 0, &nothing);
}

static primuscomm_status open_shm(primuscomm_group *group)
{
    ALLOCATE(group->shm, 1);
    comm_shm *shm = group->shm;
    /* The proxies need rings of their own only where the GPUs cannot use IPC. */
    int64_t ranks = group->local_size, rings = ranks * (ranks - 1) * (1 + group->without_gpu_ipc);
    for (shm->ring_bytes = LARGEST_RING;
         shm->ring_bytes > SMALLEST_RING && rings * shm->ring_bytes > RING_BUDGET;)
        shm->ring_bytes /= 2;
    if (ranks > 1)
        shm->memory.bytes =
            2 * ranks * sizeof(comm_shm_slot) + rings * (sizeof(comm_ring) + shm->ring_bytes);
    TRY(comm_shm_map(group, &shm->memory, setup_barrier));
    shm->slots = shm->memory.data;
    shm->rings = shm->slots ? (char *)(shm->slots + 2 * ranks) : NULL;
    return PRIMUSCOMM_OK;
}

static void close_shm(primuscomm_group *group)
{
    if (group->shm)
        comm_shm_unmap(&group->shm->memory);
    free(group->shm);
}

static comm_ring *ring_of(const primuscomm_group *group, const primuscomm_transfer *transfer,
                          comm_lane lane)
{
    int64_t own = group->peers[group->rank].local_rank,
            other = group->peers[transfer->peer].local_rank;
    int64_t from = transfer->sends ? own : other, to = transfer->sends ? other : own;
    int64_t index =
        ((int64_t)lane * group->local_size + from) * (group->local_size - 1) + to - (to > from);
    return (comm_ring *)(group->shm->rings + index * (sizeof(comm_ring) + group->shm->ring_bytes));
}

/* A message starts on a cache line, so its head never wraps around. */
static primuscomm_status advance(primuscomm_group *group, const primuscomm_transfer *transfer,
                                 comm_progress *progress, bool *moved)
{
    comm_ring *ring = ring_of(group, transfer, progress->lane);
    uint32_t signature = progress->signature;
    int64_t capacity = group->shm->ring_bytes;
    _Atomic int64_t *own = transfer->sends ? &ring->written : &ring->read;
    int64_t at = atomic_load_explicit(own, memory_order_relaxed);
    int64_t limit = transfer->sends
                        ? atomic_load_explicit(&ring->read, memory_order_acquire) + capacity
                        : atomic_load_explicit(&ring->written, memory_order_acquire);
    if (limit - at < (progress->begun ? 1 : (int64_t)sizeof(message_head)))
        return PRIMUSCOMM_OK;
    if (!progress->begun) {
        message_head *head = (message_head *)(ring->data + (at & (capacity - 1)));
        if (transfer->sends)
            *head = (message_head){transfer->bytes, signature};
        else
            TRY(comm_check_message(group, transfer, head->signature == signature, head->bytes));
        at += sizeof *head;
        progress->begun = true;
    }
    int64_t offset = at & (capacity - 1), room = MIN(limit - at, capacity - offset);
    size_t bytes = MIN((size_t)MIN(room, PIECE_BYTES), transfer->bytes - progress->moved);
    if (bytes) {
        char *data = (char *)transfer->data + progress->moved;
        memcpy(transfer->sends ? ring->data + offset : data,
               transfer->sends ? data : ring->data + offset, bytes);
    }
    at += (int64_t)bytes;
    progress->done = (progress->moved += bytes) == transfer->bytes;
    atomic_store_explicit(own, progress->done ? ROUND_UP(at, CACHE_LINE) : at,
                          memory_order_release);
    *moved = true;
    return PRIMUSCOMM_OK;
}

static const char *name_shm(primuscomm_group *group, int32_t peer)
{
    return "shm";
}

const comm_transport comm_shm_transport = {open_shm, close_shm, name_shm, advance};
