/* What a rank does on each order. */
#include "agent.h"

#include "../group/wire.h"

#include <errno.h>
#include <signal.h>

enum { LARGEST_BODY = 64 << 20, GPU_BYTES_PER_MESSAGE_BYTE = 8 };

bool check_write_message(int link, const check_message *message, double deadline)
{
    return comm_write_frame(link, FRAME_DATA, (int32_t)message->body.bytes, &message->head,
                            sizeof message->head, deadline) &&
           comm_write_all(link, message->body.data, message->body.bytes, deadline);
}

bool check_read_message(int link, check_message *message, double deadline)
{
    comm_frame frame;
    char text[ERROR_CAPACITY];
    *message = (check_message){0};
    if (!comm_read_frame(link, &frame, text, deadline))
        return false;
    if (frame.kind != FRAME_DATA || frame.bytes != sizeof message->head || frame.number < 0 ||
        frame.number > LARGEST_BODY)
        return errno = EPROTO, false;
    message->body = (comm_buffer){calloc(frame.number + 1, 1), frame.number};
    bool whole = message->body.data &&
                 comm_read_all(link, &message->head, sizeof message->head, deadline) &&
                 comm_read_all(link, message->body.data, message->body.bytes, deadline);
    message->head.text[NOTE_BYTES - 1] = '\0';
    return whole;
}

static primuscomm_status answer_with(check_message *answer, comm_buffer body)
{
    char *copy;
    ALLOCATE(copy, body.bytes);
    answer->body = (comm_buffer){memcpy(copy, body.data, body.bytes), body.bytes};
    return PRIMUSCOMM_OK;
}

static primuscomm_status describe(check_agent *agent, check_message *answer)
{
    check_read_devices(&agent->member);
    check_read_versions(&agent->member, agent->group->hosts > 1);
    if (!agent->options->no_gpus)
        check_read_gpus(&agent->member);
    return answer_with(answer, (comm_buffer){&agent->member, sizeof agent->member});
}

static primuscomm_status test_gpus(check_agent *agent, check_message *answer)
{
    check_gpu results[MAX_GPUS] = {0};
    check_test_gpus(&agent->member, GPU_BYTES_PER_MESSAGE_BYTE * agent->buffer.largest, results);
    return answer_with(answer, (comm_buffer){results, agent->member.gpu_count * sizeof *results});
}

static primuscomm_status open_port(check_agent *agent, int32_t device, check_message *answer)
{
    TRY(check_port_open(agent->member.devices[device], &agent->ports[device]));
    return answer_with(answer, check_port_address(agent->ports[device]));
}

static primuscomm_status measure(check_agent *agent, const check_message *order, check_port *port,
                                 check_message *answer)
{
    check_channel channel = {agent->group, port, order->head.peer, order->head.round,
                             order->head.patience};
    if (port)
        TRY(check_port_connect(port, order->body));
    if (order->head.kind == ORDER_SEND)
        return check_serve(&channel, &agent->buffer);
    bool corrupt = false;
    primuscomm_status status = check_time(&channel, &agent->buffer, &answer->head.gbps, &corrupt);
    answer->head.corrupt = corrupt;
    if (port && status == PRIMUSCOMM_OK)
        check_port_describe(port, answer->head.text, sizeof answer->head.text);
    return status;
}

static primuscomm_status take_part(check_agent *agent, const check_message *order,
                                   check_message *answer)
{
    check_port *port = order->head.device < 0 ? NULL : agent->ports[order->head.device];
    primuscomm_status status = measure(agent, order, port, answer);
    if (status != PRIMUSCOMM_OK && port) {
        TRY(check_port_renew(port));
        TRY(answer_with(answer, check_port_address(port)));
    }
    return status;
}

static primuscomm_status carry_out(check_agent *agent, const check_message *order,
                                   check_message *answer)
{
    const primuscomm_group *group = agent->group;
    REQUIRE(order->head.device < MAX_RAILS && order->head.peer >= 0 &&
                order->head.peer < group->size,
            "rank 0 runs another version");
    switch (order->head.kind) {
    case ORDER_DESCRIBE:
        return describe(agent, answer);
    case ORDER_TEST_GPUS:
        return test_gpus(agent, answer);
    case ORDER_OPEN:
        return open_port(agent, order->head.device, answer);
    case ORDER_SEND:
    case ORDER_RECEIVE:
        return take_part(agent, order, answer);
    case ORDER_KEEP:
        return check_keep_results(check_results_folder(agent->options),
                                  group->cards[group->rank].host_name, order->body);
    default:
        return PRIMUSCOMM_OK;
    }
}

static char last_words[2 * NOTE_BYTES];

static void end_stuck_rank(int signal)
{
    (void)!write(STDERR_FILENO, last_words, strlen(last_words));
    _exit(EXIT_FAILURE);
}

void check_obey(check_agent *agent, const check_message *order, check_message *answer)
{
    /* A call into the driver of a broken GPU may never return. */
    double seconds = check_order_seconds(agent->group);
    snprintf(last_words, sizeof last_words,
             "comm: error: %s has been stuck for %.0f s in a call to its %s\n",
             comm_name_of(agent->group, agent->group->rank), seconds,
             order->head.kind <= ORDER_TEST_GPUS ? "GPU driver"
             : order->head.kind == ORDER_KEEP    ? "file system"
                                                 : "network");
    signal(SIGALRM, end_stuck_rank);
    alarm((unsigned)seconds);
    *answer = (check_message){{order->head.kind}};
    if ((answer->head.failed = carry_out(agent, order, answer) != PRIMUSCOMM_OK))
        snprintf(answer->head.text, sizeof answer->head.text, "%s", primuscomm_last_error());
    alarm(0);
}

primuscomm_status check_follow(check_agent *agent, bool *passed)
{
    const primuscomm_group *group = agent->group;
    /* Rank 0 may spend that long on its own order, again on the others' answers, and pass us over
     * once. */
    double patience = 3 * check_order_seconds(group);
    for (bool linked = true; linked;) {
        check_message order, answer = {0};
        linked = check_read_message(group->links[0], &order, comm_now() + patience);
        AUTO_FREE void *given = order.body.data;
        if (linked && order.head.kind == ORDER_END) {
            *passed = !order.head.failed;
            return *order.head.text ? FAIL(PRIMUSCOMM_PEER_FAILED, "%s", order.head.text)
                                    : PRIMUSCOMM_OK;
        }
        if (linked && order.head.kind != ORDER_WAIT) {
            check_obey(agent, &order, &answer);
            AUTO_FREE void *made = answer.body.data;
            linked = check_write_message(group->links[0], &answer, comm_now() + patience);
        }
    }
    return FAIL(PRIMUSCOMM_PEER_FAILED, "lost %s: %m", comm_name_of(group, 0));
}
