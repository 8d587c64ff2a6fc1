/* The verb `comm check`. */
#include "agent.h"

#define USUAL_TIMEOUT 60.0

enum { USUAL_BYTES = 32 << 20 };

static primuscomm_status take_part(check_agent *agent, bool *passed)
{
    check_buffer *buffer = &agent->buffer;
    buffer->largest = ROUND_UP(agent->options->largest ?: USUAL_BYTES, sizeof *buffer->words);
    ALLOCATE(buffer->words, buffer->largest / sizeof *buffer->words);
    /* Page faults must not count against the first pair. */
    memset(buffer->words, 1, buffer->largest);
    double timeout = agent->options->timeout ?: comm_setting(SETTING_TIMEOUT) ? 0 : USUAL_TIMEOUT;
    TRY(comm_join_without_monitor(
        &(primuscomm_join_options){.timeout = timeout, .without_absent = true}, &agent->group));
    return (agent->group->rank ? check_run_agent : check_coordinate)(agent, passed);
}

int tool_check(const tool_options *options)
{
    if (options->slow_below >= 1)
        return tool_refuse("--slow-below is a fraction below 1, such as 0.5");
    /* The report says what fails, once. UCX would say it on every rank, for every try. */
    setenv("UCX_LOG_LEVEL", "fatal", false);
    check_agent agent = {options};
    bool passed = false;
    primuscomm_status status = take_part(&agent, &passed);
    int code = status != PRIMUSCOMM_OK ? tool_report(status) : !passed;
    for (size_t i = 0; i < COUNT(agent.ports); i++)
        check_port_close(agent.ports[i]);
    primuscomm_leave(agent.group);
    free(agent.buffer.words);
    return code;
}
