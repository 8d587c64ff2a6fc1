/* Unique ids. Rank 0 listens from the moment that it makes one. */
#include "wire.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>

#define ID_MAGIC 0x31646963U

typedef struct {
    uint32_t magic;
    comm_endpoint endpoint;
} id_content;
_Static_assert(sizeof(id_content) <= sizeof(primuscomm_id), "an id must hold its endpoint");

typedef struct open_id {
    struct open_id *next;
    comm_key key;
    int listener;
} open_id;

static open_id *open_ids;
static pthread_mutex_t open_ids_mutex = PTHREAD_MUTEX_INITIALIZER;

/* The other ranks try these addresses in order. Gloo's interface comes first, because the hooks
 * have chosen it as one that works. */
static void list_addresses(comm_endpoint *endpoint)
{
    const char *preferred = comm_getenv("GLOO_SOCKET_IFNAME") ?: "";
    struct ifaddrs *all = NULL;
    getifaddrs(&all);
    for (int pass = 0; pass < 3; pass++)
        for (struct ifaddrs *one = all; one && endpoint->address_count < ENDPOINT_ADDRESSES - 1;
             one = one->ifa_next)
            if (one->ifa_addr && one->ifa_flags & IFF_UP && !(one->ifa_flags & IFF_LOOPBACK) &&
                pass == (strcmp(one->ifa_name, preferred) == 0 ? 0
                         : one->ifa_addr->sa_family == AF_INET ? 1
                                                               : 2))
                comm_endpoint_add(endpoint, one->ifa_addr);
    freeifaddrs(all);
    comm_endpoint_add(
        endpoint, (struct sockaddr *)&(struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}});
}

primuscomm_status primuscomm_id_create(primuscomm_id *id)
{
    REQUIRE(id, "the place for the id is NULL");
    id_content content;
    memset(&content, 0, sizeof content);
    content.magic = ID_MAGIC;
    content.endpoint.key = (comm_key){{comm_random(), comm_random()}};
    content.endpoint.port_count = 1;
    list_addresses(&content.endpoint);
    open_id *entry;
    ALLOCATE(entry, 1);
    *entry = (open_id){NULL, content.endpoint.key, comm_listen(false, &content.endpoint.port)};
    if (entry->listener < 0) {
        free(entry);
        return FAIL(PRIMUSCOMM_SYSTEM_ERROR, "cannot listen for the other ranks: %m");
    }
    pthread_mutex_lock(&open_ids_mutex);
    entry->next = open_ids;
    open_ids = entry;
    pthread_mutex_unlock(&open_ids_mutex);
    *id = (primuscomm_id){{0}};
    memcpy(id, &content, sizeof content);
    return PRIMUSCOMM_OK;
}

static int take_listener(comm_key key)
{
    pthread_mutex_lock(&open_ids_mutex);
    open_id **link = &open_ids;
    while (*link && memcmp(&(*link)->key, &key, sizeof key) != 0)
        link = &(*link)->next;
    AUTO_FREE open_id *found = *link;
    if (found)
        *link = found->next;
    pthread_mutex_unlock(&open_ids_mutex);
    return found ? found->listener : -1;
}

primuscomm_status comm_rendezvous_from_id(const primuscomm_join_options *options,
                                          comm_rendezvous *rendezvous)
{
    id_content content;
    memcpy(&content, options->id, sizeof content);
    REQUIRE(content.magic == ID_MAGIC && content.endpoint.address_count <= ENDPOINT_ADDRESSES,
            "this id does not come from primuscomm_id_create");
    rendezvous->endpoint = content.endpoint;
    rendezvous->rank = options->rank;
    rendezvous->size = options->size;
    if (options->rank == 0)
        rendezvous->listener = take_listener(content.endpoint.key);
    REQUIRE(options->rank != 0 || rendezvous->listener >= 0,
            "rank 0 must be the process that has made the id, and an id serves one join");
    return PRIMUSCOMM_OK;
}
