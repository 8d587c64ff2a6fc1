#include "collectives.h"

typedef struct {
    int32_t color, key;
} split_request;

static bool comes_before(const split_request *all, int32_t a, int32_t b)
{
    return all[a].key < all[b].key || (all[a].key == all[b].key && a < b);
}

static primuscomm_status split(primuscomm_group *group, split_request own, primuscomm_group **part)
{
    REQUIRE(part, "the place for the group is NULL");
    *part = NULL;
    AUTO_FREE split_request *all = NULL;
    AUTO_FREE primuscomm_id *ids = NULL;
    ALLOCATE(all, group->size);
    ALLOCATE(ids, group->size);
    comm_call call = comm_call_of(group, 's', 0, 0);
    TRY(comm_allgather(&call, &own, (char *)all, sizeof own));
    primuscomm_join_options options = {.timeout = group->timeout};
    int32_t first = group->rank;
    for (int32_t rank = 0; rank < group->size; rank++) {
        if (all[rank].color != own.color)
            continue;
        options.size++;
        options.rank += comes_before(all, rank, group->rank);
        first = comes_before(all, rank, first) ? rank : first;
    }
    if (first == group->rank && own.color >= 0)
        TRY(primuscomm_id_create(&ids[first]));
    TRY(comm_allgather(&call, &ids[group->rank], (char *)ids, sizeof *ids));
    options.id = &ids[first];
    return own.color < 0 ? PRIMUSCOMM_OK : primuscomm_join(&options, part);
}

primuscomm_status primuscomm_split(primuscomm_group *group, int32_t color, int32_t key,
                                   primuscomm_group **part)
{
    return GROUP_CALL(group, "split", split(group, (split_request){color, key}, part));
}
