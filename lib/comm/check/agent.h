/*
 * The protocol of `comm check`: rank 0 sends commands and the ranks reply, over the sockets of the
 * rendezvous. So a dead rail delays only its own measurement.
 *
 * Each rank has one agent, on its one thread. check.c owns the agent's group, buffer and ports.
 */
#pragma once

#include "meter.h"

typedef enum {
    COMMAND_WAIT,      /* a heartbeat from rank 0, with no reply */
    COMMAND_DESCRIBE,  /* answered with a check_member */
    COMMAND_TEST_GPUS, /* answered with a check_gpu for each */
    COMMAND_OPEN,      /* answered with the device's address */
    COMMAND_SEND, /* these two carry the peer's address; after a failure the reply has a new one */
    COMMAND_RECEIVE,
    COMMAND_WRITE_RESULTS, /* carries the host's JSON, a NUL, and its metrics */
    COMMAND_END,           /* has no reply */
} check_command_kind;

/* A command, or its reply. */
typedef struct {
    struct {
        check_command_kind kind;
        int32_t device, peer; /* a device of -1 is shared memory */
        uint32_t round;
        double wait_seconds;
        float gbps;
        uint8_t corrupt, failed;
        char text[NOTE_BYTES]; /* the error, or a receiver's transport */
    } head;
    comm_buffer body; /* whoever reads a message, or makes a reply, frees it */
} check_message;

typedef struct {
    const tool_options *options;
    primuscomm_group *group;
    check_member member;
    check_buffer buffer;
    check_port *ports[MAX_RAILS];
} check_agent;

/* These set errno when they fail. */
bool check_write_message(int link, const check_message *message, double deadline);
bool check_read_message(int link, check_message *message, double deadline);

void check_execute(check_agent *agent, const check_message *command, check_message *reply);
/* These run a whole check, on rank 0 and on the others, and set `passed`. */
primuscomm_status check_coordinate(check_agent *agent, bool *passed);
primuscomm_status check_run_agent(check_agent *agent, bool *passed);

/* The longest that a rank may take over one command. */
static inline double check_command_seconds(const primuscomm_group *group)
{
    return group->timeout * 1.5 + 3;
}

/* results.c. Returns NULL if none are to be kept. */
const char *check_results_folder(const tool_options *options);
primuscomm_status check_write_results(const char *folder, const char *host, comm_buffer texts);
