#include "commands.h"

#include <errno.h>

static void mark_lost(check_coordinator *self, int32_t rank, check_command_kind kind)
{
    const char *fate = errno == ETIMEDOUT ? "stopped answering"
                       : errno == EPROTO  ? "answered as another version would"
                                          : "died";
    const char *when = kind == COMMAND_DESCRIBE    ? "while it looked for its devices"
                       : kind == COMMAND_TEST_GPUS ? "while it tested its GPUs"
                                                   : "during the check";
    check_add_suspect(&self->run, "absent", rank, -1, "", "it has %s %s", fate, when);
    self->run.lost[rank] = true;
    comm_close(&self->agent->group->links[rank]);
}

void check_send_commands(check_coordinator *self)
{
    const primuscomm_group *group = self->agent->group;
    const bool *lost = self->run.lost;
    double now = comm_now(), deadline = now + check_command_seconds(group) + 1;
    bool is_heartbeat_due = now - self->last_heartbeat > group->timeout / 2;
    self->last_heartbeat = is_heartbeat_due ? now : self->last_heartbeat;
    for (int32_t rank = 0; rank < group->size; rank++) {
        const check_message *command = &self->commands[rank];
        if (command->head.kind != COMMAND_WAIT) {
            free(self->replies[rank].body.data);
            self->replies[rank] = (check_message){.head.failed = true};
        }
        if (rank && !lost[rank] && (is_heartbeat_due || command->head.kind != COMMAND_WAIT) &&
            !check_write_message(group->links[rank], command, deadline))
            mark_lost(self, rank, COMMAND_WAIT);
    }
    for (int32_t rank = 0; rank < group->size; rank++) {
        check_message *command = &self->commands[rank], *reply = &self->replies[rank];
        if (command->head.kind != COMMAND_WAIT && !rank)
            check_execute(self->agent, command, reply);
        else if (command->head.kind != COMMAND_WAIT && !lost[rank] &&
                 !check_read_message(group->links[rank], reply, deadline))
            mark_lost(self, rank, command->head.kind);
        reply->head.failed |= lost[rank];
        *command = (check_message){{COMMAND_WAIT}};
    }
}

void check_send_end(check_coordinator *self, bool passed, const char *error)
{
    const primuscomm_group *group = self->agent->group;
    check_message end = {{COMMAND_END, .failed = !passed}};
    snprintf(end.head.text, sizeof end.head.text, "%s", error);
    for (int32_t rank = 1; rank < group->size; rank++)
        if (group->links[rank] >= 0)
            check_write_message(group->links[rank], &end, comm_now() + 1);
}
