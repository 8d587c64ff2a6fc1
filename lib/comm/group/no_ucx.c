/* Stands in for UCX where its headers are missing. */
#include "transport.h"

static primuscomm_status refuse(primuscomm_group *group)
{
    return FAIL(PRIMUSCOMM_SYSTEM_ERROR,
                "the ranks are on %d hosts, and libprimuscomm was built without UCX; install "
                "libucx-dev and build it again",
                group->hosts);
}

const comm_transport comm_ucx_transport = {refuse};
