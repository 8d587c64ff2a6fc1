#include "orders.h"

#include <errno.h>

static void lose(check_coordinator *self, int32_t rank, check_order_kind kind)
{
    const char *fate = errno == ETIMEDOUT ? "stopped answering"
                       : errno == EPROTO  ? "answered as another version would"
                                          : "died";
    const char *when = kind == ORDER_DESCRIBE    ? "while it looked for its devices"
                       : kind == ORDER_TEST_GPUS ? "while it tested its GPUs"
                                                 : "during the check";
    check_accuse(&self->run, "absent", rank, -1, "", "it has %s %s", fate, when);
    self->run.lost[rank] = true;
    comm_close(&self->agent->group->links[rank]);
}

void check_give_orders(check_coordinator *self)
{
    const primuscomm_group *group = self->agent->group;
    const bool *lost = self->run.lost;
    double now = comm_now(), deadline = now + check_order_seconds(group) + 1;
    bool calls_all = now - self->last_call_to_all > group->timeout / 2;
    self->last_call_to_all = calls_all ? now : self->last_call_to_all;
    for (int32_t rank = 0; rank < group->size; rank++) {
        const check_message *order = &self->orders[rank];
        if (order->head.kind != ORDER_WAIT) {
            free(self->answers[rank].body.data);
            self->answers[rank] = (check_message){.head.failed = true};
        }
        if (rank && !lost[rank] && (calls_all || order->head.kind != ORDER_WAIT) &&
            !check_write_message(group->links[rank], order, deadline))
            lose(self, rank, ORDER_WAIT);
    }
    for (int32_t rank = 0; rank < group->size; rank++) {
        check_message *order = &self->orders[rank], *answer = &self->answers[rank];
        if (order->head.kind != ORDER_WAIT && !rank)
            check_obey(self->agent, order, answer);
        else if (order->head.kind != ORDER_WAIT && !lost[rank] &&
                 !check_read_message(group->links[rank], answer, deadline))
            lose(self, rank, order->head.kind);
        answer->head.failed |= lost[rank];
        *order = (check_message){{ORDER_WAIT}};
    }
}

void check_dismiss(check_coordinator *self, bool passed, const char *error)
{
    const primuscomm_group *group = self->agent->group;
    check_message end = {{ORDER_END, .failed = !passed}};
    snprintf(end.head.text, sizeof end.head.text, "%s", error);
    for (int32_t rank = 1; rank < group->size; rank++)
        if (group->links[rank] >= 0)
            check_write_message(group->links[rank], &end, comm_now() + 1);
}
