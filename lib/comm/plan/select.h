/*
 * The registry of execution plans, and the choice between them and the built-in algorithms.
 *
 * The registry is global and locked, so any thread may list it. The caller frees a list's `items`.
 * The plans in the list are borrowed from the registry.
 */
#pragma once

#include "launch.h"

/* False once it is known that there are no plans to choose from, and no choice to log. */
extern atomic_bool plan_selection_needed;

/* A collective calls this before its built-in algorithm, with the group and the fields of a
 * request. If a plan is chosen, it runs that and returns from the collective. */
#define RUN_PLAN_IF_CHOSEN(group, ...)                                                             \
    do {                                                                                           \
        if (!atomic_load_explicit(&plan_selection_needed, memory_order_relaxed))                   \
            break;                                                                                 \
        primuscomm_request request_ = {__VA_ARGS__};                                               \
        primuscomm_plan *plan_;                                                                    \
        TRY(primuscomm_select(group, &request_, &plan_));                                          \
        if (plan_)                                                                                 \
            return plan_run(group, plan_, &request_);                                              \
    } while (0)

typedef LIST(primuscomm_plan *) plan_list;

/* Adds the plans for this many ranks, in the order of registration. */
primuscomm_status plan_registry_list(int32_t ranks, plan_list *plans);
