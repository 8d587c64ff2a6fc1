/* Each round makes its calls back to back, with no wait between them, and some rank comes late. */
#include "ranks.h"

typedef struct {
    size_t count; /* of bf16, for each rank */
    mirrored input, outputs[8];
    primuscomm_plan *plan;
} calls;

typedef void call_maker(const tester *self, const calls *all, const primuscomm_queue *queue);

/* One rank sends far ahead of the other, which only the release of slots holds back. */
static void send_along(const tester *self, const calls *all, const primuscomm_queue *queue)
{
    size_t part = all->count / 2;
    for (size_t i = 0; i < 4; i++) {
        primuscomm_transfer both[] = {
            {(char *)side_of(all->input, queue) + i * part, part, self->rank + 1, true},
            {(char *)side_of(all->outputs[6], queue) + i * part, part, self->rank - 1, false}};
        size_t is_last = self->rank == self->size - 1, is_first = self->rank == 0;
        CHECK(self, primuscomm_enqueue_exchange(self->group, both + is_last, 2 - is_last - is_first,
                                                queue));
    }
}

static void make_collectives(const tester *self, const calls *all, const primuscomm_queue *queue)
{
    primuscomm_group *group = self->group;
    size_t count = all->count, whole = count * self->size;
    const void *from = side_of(all->input, queue);
    void *to[COUNT(all->outputs)];
    for (size_t i = 0; i < COUNT(to); i++)
        to[i] = side_of(all->outputs[i], queue);
    primuscomm_type type = PRIMUSCOMM_BFLOAT16;
    int32_t root = self->size - 1;
    CHECK(self,
          primuscomm_enqueue_allreduce(group, from, to[0], whole, type, PRIMUSCOMM_SUM, queue));
    CHECK(self, primuscomm_enqueue_reduce_scatter(group, to[0], to[1], count, type,
                                                  PRIMUSCOMM_AVERAGE, queue));
    CHECK(self, primuscomm_enqueue_allgather(group, to[1], to[2], 2 * count, queue));
    CHECK(self, primuscomm_enqueue_alltoall(group, from, to[3], 2 * count, queue));
    CHECK(self, primuscomm_enqueue_broadcast(group, to[3], to[4], 2 * whole, root, queue));
    CHECK(self,
          primuscomm_enqueue_reduce(group, from, to[5], whole, type, PRIMUSCOMM_MAX, root, queue));
    if (self->size > 1)
        send_along(self, all, queue);
}

static void make_plan_calls(const tester *self, const calls *all, const primuscomm_queue *queue)
{
    bool in_place = primuscomm_plan_about(all->plan)->in_place;
    for (size_t i = 0; i < 3; i++) {
        void *from = side_of(i ? all->outputs[i - 1] : all->input, queue),
             *to = side_of(all->outputs[i], queue);
        CHECK(self, primuscomm_copy(queue ? queue->device : self->cpu, to, from, all->input.bytes,
                                    self->queue.stream));
        primuscomm_request request = {PRIMUSCOMM_ALLREDUCE,
                                      in_place ? to : from,
                                      to,
                                      all->input.bytes,
                                      PRIMUSCOMM_BFLOAT16,
                                      i ? PRIMUSCOMM_SUM : PRIMUSCOMM_AVERAGE,
                                      queue};
        CHECK(self, primuscomm_enqueue_plan(self->group, all->plan, &request));
    }
}

static void run_round(tester *self, const calls *all, call_maker *make, void *graph)
{
    mirrored_shuffle(self, all->input);
    make(self, all, NULL);
    usleep(draw(self, 3) ? 0 : 5000);
    if (graph)
        CHECK(self, graph_launch(&self->queue, graph));
    else
        make(self, all, &self->queue);
    for (size_t i = 0; i < COUNT(all->outputs); i++)
        mirrored_compare(self, all->outputs[i], "a collective's output");
}

/* The small graph is replayed after the large calls, for which memory may have grown. */
static void check_at_sizes(tester *self, call_maker *make, primuscomm_plan *plan, size_t small,
                           size_t large)
{
    calls sizes[2] = {{small, .plan = plan}, {large, .plan = plan}};
    void *graphs[2];
    for (size_t i = 0; i < COUNT(sizes); i++) {
        sizes[i].input = mirrored_create(self, 2 * sizes[i].count * self->size);
        for (size_t k = 0; k < COUNT(sizes[i].outputs); k++)
            sizes[i].outputs[k] = mirrored_create(self, sizes[i].input.bytes);
        run_round(self, &sizes[i], make, NULL);
        CHECK(self, graph_begin(&self->queue));
        make(self, &sizes[i], &self->queue);
        CHECK(self, graph_end(&self->queue, &graphs[i]));
    }
    for (int32_t round = 0; round < MIN(self->replays, 20); round++)
        run_round(self, &sizes[round == 1], make,
                  (round + self->rank) % 4 ? graphs[round == 1] : NULL);
    for (size_t i = 0; i < COUNT(graphs); i++)
        graph_destroy(&self->queue, graphs[i]);
}

void check_collectives(tester *self)
{
    check_at_sizes(self, make_collectives, NULL, 333, 40004);
}

/* The plan must be an allreduce for this many ranks. */
void check_plan(tester *self)
{
    primuscomm_plan *plan;
    CHECK(self, primuscomm_plan_load(self->plan ?: "", &plan));
    const primuscomm_plan_facts *facts = primuscomm_plan_about(plan);
    size_t unit = facts->alignment * facts->input_chunks;
    check_at_sizes(self, make_plan_calls, plan, unit, 50 * unit);
    primuscomm_plan_free(plan);
}
