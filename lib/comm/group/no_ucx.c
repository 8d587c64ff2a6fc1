/* Stands in for ucx.c where its headers are missing. Only the first can be reached with work to do.
 */
#include "ucx.h"

primuscomm_status comm_ucx_open(primuscomm_group *group)
{
    return FAIL(PRIMUSCOMM_SYSTEM_ERROR,
                "the ranks are on %d hosts, and libprimuscomm was built without UCX; install "
                "libucx-dev and build it again",
                group->hosts);
}

primuscomm_status comm_ucx_advance(primuscomm_group *group, const primuscomm_transfer *transfer,
                                   uint32_t signature, comm_progress *progress)
{
    return comm_ucx_open(group);
}

const char *comm_ucx_transport(primuscomm_group *group, int32_t peer)
{
    return "";
}

bool comm_ucx_was_busy(const primuscomm_group *group, double now)
{
    return false;
}

void comm_ucx_close(primuscomm_group *group)
{
}
void comm_ucx_take(primuscomm_group *group)
{
}
void comm_ucx_give_back(primuscomm_group *group, comm_progress *progress, size_t count, bool failed)
{
}
void comm_ucx_poll(primuscomm_group *group)
{
}
void comm_ucx_tend(primuscomm_group *group)
{
}
void comm_ucx_flush(primuscomm_group *group)
{
}
void comm_ucx_retire(primuscomm_group *group)
{
}
