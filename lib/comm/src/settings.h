/*
 * Every PRIMUSCOMM_ variable that the C code reads. docs/reference/comm.md gives their meanings.
 *
 * A value is borrowed from the environment.
 */
#pragma once

#include "common.h"

#define FOR_EACH_SETTING(X)                                                                        \
    X(PORT)                                                                                        \
    X(SECRET)                                                                                      \
    X(TIMEOUT)                                                                                     \
    X(HOST)                                                                                        \
    X(ISA)                                                                                         \
    X(GPU_IPC)                                                                                     \
    X(GPU_DIRECT)                                                                                  \
    X(MAX_BLOCKS)                                                                                  \
    X(PLANS)                                                                                       \
    X(TUNING)                                                                                      \
    X(PLAN_SHUFFLE)                                                                                \
    X(INVENTORY)                                                                                   \
    X(LOG)                                                                                         \
    X(NCCL_LIBRARY)

#define SETTING_ENUMERATOR(name) SETTING_##name,
#define SETTING_NAME(name) "PRIMUSCOMM_" #name,
typedef enum { FOR_EACH_SETTING(SETTING_ENUMERATOR) } comm_setting_name;

static inline const char *comm_setting_variable(comm_setting_name name)
{
    static const char *const variables[] = {FOR_EACH_SETTING(SETTING_NAME)};
    return variables[name];
}

/* NULL if it is unset or empty. */
static inline const char *comm_setting(comm_setting_name name)
{
    return comm_getenv(comm_setting_variable(name));
}

static inline bool comm_setting_is_off(comm_setting_name name)
{
    return strcmp(comm_setting(name) ?: "", "0") == 0;
}
