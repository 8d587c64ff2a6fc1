/*
 * The program `primuscomm`, which `primusbuild comm` execs.
 *
 * main owns the options, whose strings are borrowed from argv. The caller closes a device that it
 * opens.
 */
#pragma once

#include "../src/error.h"

#include <stdio.h>

enum { EXIT_USAGE = 2 };

typedef struct {
    char **operands; /* ends with NULL */
    const char *svg, *plans, *results;
    long local_ranks, peers;
    double timeout;
    bool json, gpu, no_gpus, tune, unverified;
    size_t smallest, largest;
    long factor, iterations, shuffle;
    primuscomm_type type;
    primuscomm_op op;
    double slow_below, least_gbps;
} tool_options;

/* Each runs on every rank, and returns the exit code. */
typedef int tool_verb(const tool_options *options);
tool_verb tool_check, tool_bench, tool_plan_verify, tool_plan_run;
/* `plan` may be NULL. */
int tool_measure(const tool_options *options, primuscomm_plan *plan);

enum { VERB_CHECK = 1, VERB_BENCH = 2, VERB_RUN = 4, VERB_VERIFY = 8 };

/* Returns 0, 1 after printing the help, or EXIT_USAGE. */
int tool_parse(unsigned verb, const char *usage, char **words, tool_options *options);
extern const char *const tool_type_names[], *const tool_op_names[];
/* Prints the message, and returns EXIT_USAGE. */
__attribute__((format(printf, 1, 2))) int tool_refuse(const char *format, ...);
/* Prints the library's last error, and returns the exit code for it. */
int tool_report(primuscomm_status status);

/* Runs the verb in this process, or in `local_ranks` children. */
int tool_launch(tool_verb *verb, const tool_options *options);
bool tool_has_launcher(void);
/* Opens the GPU that belongs to this rank, or the CPU. */
primuscomm_status tool_open_device(const primuscomm_group *group, bool gpu,
                                   primuscomm_device **device);
