/* What a rank does for each command from rank 0. */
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

static primuscomm_status reply_with(check_message *reply, comm_buffer body)
{
    char *copy;
    ALLOCATE(copy, body.bytes);
    reply->body = (comm_buffer){memcpy(copy, body.data, body.bytes), body.bytes};
    return PRIMUSCOMM_OK;
}

static primuscomm_status describe(check_agent *agent, check_message *reply)
{
    check_read_devices(&agent->member);
    check_read_versions(&agent->member, agent->group->hosts > 1);
    if (!agent->options->no_gpus)
        check_read_gpus(&agent->member);
    return reply_with(reply, (comm_buffer){&agent->member, sizeof agent->member});
}

static primuscomm_status test_gpus(check_agent *agent, check_message *reply)
{
    check_gpu results[MAX_GPUS] = {0};
    check_test_gpus(&agent->member, GPU_BYTES_PER_MESSAGE_BYTE * agent->buffer.largest, results);
    return reply_with(reply, (comm_buffer){results, agent->member.gpu_count * sizeof *results});
}

static primuscomm_status open_port(check_agent *agent, int32_t device, check_message *reply)
{
    TRY(check_port_open(agent->member.devices[device], &agent->ports[device]));
    return reply_with(reply, check_port_address(agent->ports[device]));
}

static primuscomm_status measure(check_agent *agent, const check_message *command, check_port *port,
                                 check_message *reply)
{
    check_channel channel = {agent->group, port, command->head.peer, command->head.round,
                             command->head.wait_seconds};
    if (port)
        TRY(check_port_connect(port, command->body));
    if (command->head.kind == COMMAND_SEND)
        return check_serve(&channel, &agent->buffer);
    bool corrupt = false;
    primuscomm_status status = check_time(&channel, &agent->buffer, &reply->head.gbps, &corrupt);
    reply->head.corrupt = corrupt;
    if (port && status == PRIMUSCOMM_OK)
        check_port_describe(port, reply->head.text, sizeof reply->head.text);
    return status;
}

static primuscomm_status take_part(check_agent *agent, const check_message *command,
                                   check_message *reply)
{
    check_port *port = command->head.device < 0 ? NULL : agent->ports[command->head.device];
    primuscomm_status status = measure(agent, command, port, reply);
    if (status != PRIMUSCOMM_OK && port) {
        TRY(check_port_renew(port));
        TRY(reply_with(reply, check_port_address(port)));
    }
    return status;
}

static primuscomm_status execute(check_agent *agent, const check_message *command,
                                 check_message *reply)
{
    const primuscomm_group *group = agent->group;
    REQUIRE(command->head.device < MAX_RAILS && command->head.peer >= 0 &&
                command->head.peer < group->size,
            "rank 0 runs another version");
    switch (command->head.kind) {
    case COMMAND_DESCRIBE:
        return describe(agent, reply);
    case COMMAND_TEST_GPUS:
        return test_gpus(agent, reply);
    case COMMAND_OPEN:
        return open_port(agent, command->head.device, reply);
    case COMMAND_SEND:
    case COMMAND_RECEIVE:
        return take_part(agent, command, reply);
    case COMMAND_WRITE_RESULTS:
        return check_write_results(check_results_folder(agent->options),
                                   group->peer_info[group->rank].host_name, command->body);
    default:
        return PRIMUSCOMM_OK;
    }
}

static char stuck_message[2 * NOTE_BYTES];

static void end_stuck_rank(int signal)
{
    (void)!write(STDERR_FILENO, stuck_message, strlen(stuck_message));
    _exit(EXIT_FAILURE);
}

void check_execute(check_agent *agent, const check_message *command, check_message *reply)
{
    /* A call into the driver of a broken GPU may never return. */
    double seconds = check_command_seconds(agent->group);
    snprintf(stuck_message, sizeof stuck_message,
             "comm: error: %s has been stuck for %.0f s in a call to its %s\n",
             comm_name_of(agent->group, agent->group->rank), seconds,
             command->head.kind <= COMMAND_TEST_GPUS       ? "GPU driver"
             : command->head.kind == COMMAND_WRITE_RESULTS ? "file system"
                                                           : "network");
    signal(SIGALRM, end_stuck_rank);
    alarm((unsigned)seconds);
    *reply = (check_message){{command->head.kind}};
    if ((reply->head.failed = execute(agent, command, reply) != PRIMUSCOMM_OK))
        snprintf(reply->head.text, sizeof reply->head.text, "%s", primuscomm_last_error());
    alarm(0);
}

primuscomm_status check_run_agent(check_agent *agent, bool *passed)
{
    const primuscomm_group *group = agent->group;
    /* Rank 0 may need one command's time for its own command and another for the replies, and may
     * skip this rank for one round. */
    double wait_seconds = 3 * check_command_seconds(group);
    for (bool linked = true; linked;) {
        check_message command, reply = {0};
        linked = check_read_message(group->links[0], &command, comm_now() + wait_seconds);
        AUTO_FREE __attribute__((unused)) void *given = command.body.data;
        if (linked && command.head.kind == COMMAND_END) {
            *passed = !command.head.failed;
            return *command.head.text ? FAIL(PRIMUSCOMM_PEER_FAILED, "%s", command.head.text)
                                      : PRIMUSCOMM_OK;
        }
        if (linked && command.head.kind != COMMAND_WAIT) {
            check_execute(agent, &command, &reply);
            linked = check_write_message(group->links[0], &reply, comm_now() + wait_seconds);
            free(reply.body.data);
        }
    }
    return FAIL(PRIMUSCOMM_PEER_FAILED, "lost %s: %m", comm_name_of(group, 0));
}
