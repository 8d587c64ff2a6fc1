/*
 * Sends and receives on a GPU. Transfers that do not fit into one launch are split in an order that
 * both ends agree on: by their sequence number between the two ranks, and then by the distance from
 * sender to receiver.
 */
#include "enqueue.h"
#include "mesh.h"

typedef struct {
    int64_t order;
    const primuscomm_transfer *transfer;
} ordered_transfer;

static int compare_order(const void *a, const void *b)
{
    int64_t first = ((const ordered_transfer *)a)->order,
            second = ((const ordered_transfer *)b)->order;
    return (first > second) - (first < second);
}

static primuscomm_status put_in_order(const comm_call *call, ordered_transfer *all)
{
    const primuscomm_group *group = call->group;
    AUTO_FREE int64_t *earlier = NULL;
    ALLOCATE(earlier, 2 * group->size);
    for (size_t i = 0; i < call->count; i++) {
        const primuscomm_transfer *one = &call->transfers[i];
        int32_t distance = one->sends ? one->peer - group->rank : group->rank - one->peer;
        all[i].order = earlier[2 * one->peer + (one->sends != 0)]++ * group->size +
                       (distance + group->size) % group->size;
    }
    qsort(all, call->count, sizeof *all, compare_order);
    return PRIMUSCOMM_OK;
}

static primuscomm_status launch(const comm_gpu_call *call, const comm_mesh *mesh,
                                uint32_t signature, const ordered_transfer *all, size_t count)
{
    exchange_arguments args = {.stripes = mesh->view.channels, (int32_t)count};
    int64_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        const primuscomm_transfer *one = all[i].transfer;
        device_transfer *own = &args.transfers[i];
        *own = (device_transfer){one->data,
                                 (int64_t)one->bytes,
                                 comm_signature('x', one->bytes, signature),
                                 (int16_t)one->peer,
                                 (int16_t)(one->sends != 0),
                                 (int16_t)(i - 1)};
        while (own->after >= 0 && (args.transfers[own->after].peer != own->peer ||
                                   args.transfers[own->after].sends != own->sends))
            own->after--;
        largest = MAX(largest, own->bytes);
    }
    args.mesh = comm_mesh_view(mesh, (largest - 1) / mesh->view.slot_bytes + 1, signature);
    return comm_enqueue(call, KERNEL_primuscomm_run_exchange, &args.mesh);
}

primuscomm_status comm_enqueue_exchange(const comm_call *on_host, const primuscomm_queue *queue)
{
    primuscomm_group *group = on_host->group;
    size_t count = on_host->count;
    TRY(comm_match_own_transfers(on_host, false));
    AUTO_FREE ordered_transfer *all = NULL;
    ALLOCATE(all, count);
    bool peers[group->size];
    memset(peers, 0, sizeof peers);
    for (size_t i = 0; i < count; i++) {
        all[i] = (ordered_transfer){(int64_t)i, &on_host->transfers[i]};
        peers[on_host->transfers[i].peer] = true;
    }
    if (count > MOST_TRANSFERS)
        TRY(put_in_order(on_host, all));
    comm_gpu_call call;
    comm_mesh *mesh;
    TRY(comm_gpu_call_begin(group, queue, &call));
    TRY(comm_mesh_of_collectives(&call, peers, &mesh));
    if (!count)
        return comm_gpu_call_follow(&call) ?: comm_gpu_call_end(&call);
    for (size_t first = 0, end; first < count; first = end) {
        end = MIN(first + MOST_TRANSFERS, count);
        /* A send and a receive of equal order form a ring, which would deadlock if it were
         * split. */
        end -= end < count && all[end].order == all[end - 1].order;
        TRY(launch(&call, mesh, on_host->signature, all + first, end - first));
    }
    return PRIMUSCOMM_OK;
}
