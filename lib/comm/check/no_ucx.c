/* Where UCX's headers are missing no port opens, so nothing reaches the other calls. */
#include "meter.h"

primuscomm_status check_port_open(const char *device, check_port **port)
{
    return FAIL(PRIMUSCOMM_SYSTEM_ERROR,
                "primuscomm was built without UCX; install libucx-dev and build it again");
}

void check_port_close(check_port *port)
{
}

primuscomm_status check_port_renew(check_port *port)
{
    abort();
}

comm_buffer check_port_address(const check_port *port)
{
    abort();
}

primuscomm_status check_port_connect(check_port *port, comm_buffer address)
{
    abort();
}

void check_port_describe(check_port *port, char *transport, size_t capacity)
{
    abort();
}

primuscomm_status check_port_exchange(const check_channel *channel,
                                      const primuscomm_transfer *transfers, size_t count)
{
    abort();
}
