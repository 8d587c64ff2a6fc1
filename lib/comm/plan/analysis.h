/*
 * The verifier's model of one run of an execution plan.
 *
 * Arrays are cut into cells, a few for each chunk. An agent is a thread block, or the queue of a
 * port channel, and its events happen in order.
 *
 * The caller releases a plan_analysis, after a failure too. It borrows the plan and the findings.
 */
#pragma once

#include "plan.h"

#include <stdio.h>

enum { NONE = -1, OP_NAME_BYTES = 64 };

typedef LIST(int32_t) plan_ids;

/* A vector clock: for each agent, how many of its events happen before this one in every schedule.
 * The second half counts only the events that signals with memory ordering put first. The entry of
 * an event's own agent may be out of date. */
typedef int32_t *plan_clock;

typedef struct {
    const plan_step *step; /* NULL for an agent's start */
    const plan_place *places;
    int32_t agent, number; /* numbers count from 1 */
    int32_t block;
    int32_t previous, next;
    int32_t after; /* the block's event that queues this one, or the port's that it flushes */
    int32_t turn;  /* among the takes of its counter, as they were run */
    int32_t first, cells; /* the part of the move; one with packets is an event for each cell */
    plan_clock clock;
    bool owns_clock, done, only_queues, at_fault;
} plan_event;

typedef struct {
    int32_t rank;
    int32_t first_event, last_event;
    int32_t at; /* the next event to run */
} plan_agent;

/* A sum of inputs. Its hash is the sum of theirs, so order does not matter, and repeats do. */
typedef struct {
    uint64_t hash;
    uint64_t ranks; /* a bit for each, modulo 64 */
    uint32_t terms; /* 0 if anything that was never written has gone into it */
    int32_t a_cell; /* of one of the inputs */
} plan_value;

typedef struct {
    plan_value value;
    int32_t first_writer, last_writer;
    int32_t readers; /* since then: the head of a list in `reads` */
} plan_cell;

typedef struct {
    plan_ids posts, takes; /* in the order in which they were run */
    bool is_shared;        /* by several posters or several takers */
} plan_counter_uses;

typedef struct {
    LIST(char *) lines;
    bool is_faulty;
} plan_findings;

typedef struct {
    const primuscomm_plan *plan;
    plan_geometry geometry;
    bool backwards; /* the order of the cells within a move of packets */
    plan_findings *findings;
    plan_program *programs;
    LIST(plan_agent) agents; /* by rank: its blocks, then its ports */
    LIST(plan_event) events;
    plan_ids order;                     /* of one valid schedule */
    int64_t (*area_starts)[AREA_KINDS]; /* by rank: its first cell, or its first tally */
    int32_t *first_agents;
    plan_cell *cells;
    plan_counter_uses *counter_uses;
    size_t cell_count, counter_count, clock_words;
} plan_analysis;

primuscomm_status plan_analysis_open(plan_analysis *self);
void plan_analysis_release(plan_analysis *self);
/* Runs one schedule on symbolic data. `finished` is false after a deadlock. */
primuscomm_status plan_simulate(plan_analysis *self, bool *finished);
primuscomm_status plan_find_order(plan_analysis *self);
primuscomm_status plan_find_races(plan_analysis *self);
primuscomm_status plan_check_result(plan_analysis *self);
plan_value plan_input_value(int32_t rank, int64_t cell);
/* Runs all of the passes above on one geometry. */
primuscomm_status plan_analyse(plan_analysis *self);
/* The geometries that are analysed, of which the first has whole shares. Returns their number. */
size_t plan_geometries(const primuscomm_plan *plan, plan_geometry *all);
enum { MOST_GEOMETRIES = 16 };
void plan_findings_release(plan_findings *findings);

/* A kind other than "warning" is a fault. Only the first few lines of each kind are kept. */
__attribute__((format(printf, 3, 4))) primuscomm_status
plan_report(plan_analysis *self, const char *kind, const char *format, ...);
/* Such as "rank 0 block 1 op 6 (rres)" and "scratch chunk 2 of rank 1". */
const char *plan_name_event(const plan_analysis *self, const plan_event *event, char *text);
const char *plan_name_place(const plan_analysis *self, plan_place place, int64_t cell, char *text);
#define NAME_OF(event) plan_name_event(self, event, (char[OP_NAME_BYTES]){0})
#define PLACE_OF(place, cell) plan_name_place(self, place, cell, (char[OP_NAME_BYTES]){0})

static inline plan_cell *plan_cell_at(const plan_analysis *self, plan_place place, int64_t cell)
{
    return &self->cells[self->area_starts[place.rank][place.area] + place.offset + cell];
}

static inline plan_counter_uses *plan_uses_of(const plan_analysis *self, const plan_event *event)
{
    return &self->counter_uses[self->area_starts[event->places->rank][AREA_COUNTERS] +
                               event->places->offset];
}

static inline bool plan_event_is(const plan_event *event, plan_step_kind kind)
{
    return event->step && !event->only_queues && event->step->kind == (int32_t)kind;
}

static inline bool plan_comes_before(const plan_analysis *self, const plan_event *a,
                                     const plan_event *b, bool strongly)
{
    if (a->agent == b->agent)
        return a->number <= b->number;
    return b->clock && b->clock[a->agent + (strongly ? self->agents.count : 0)] >= a->number;
}
