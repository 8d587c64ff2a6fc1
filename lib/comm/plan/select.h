/* The registry, and the choice between its plans and the built-in algorithms. */
#pragma once

#include "launch.h"

/* False once it is known that there is nothing to choose, or to log. */
extern atomic_bool plan_selection_needed;

/* In a collective, before its built-in algorithm. The arguments are a group and a request's. */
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
