/* A step's sandbox while it runs: commands with a log, and then a layer of what they changed. */
#pragma once

#include "build/context.h"
#include "build/normal_form.h"
#include "sandbox/sandbox.h"

/* The host's trusted certificates, in a job that has the network. */
#define PB_CERTIFICATES PB_INSIDE "/certificates.pem"

struct pb_job {
    pb_step *step;
    pb_sandbox sandbox;
    pb_strings env;
    const char *dir;
    bool network;
    pb_buffer *capture; /* if set, gets the commands' output too */
    char *log_path;
    int log;
};

/* Opens a root made of `below`, with the base's variables. The linker cache and dpkg's status
 * are those of the whole stack. */
int pb_job_open(pb_job *job, pb_step *step, const pb_steps *below);
void pb_job_release(pb_job *job);
/* Gives it the host's network, with the proxies and certificates that it takes to use it. */
int pb_job_connect(pb_job *job);

/* Returns the exit status, or -1. */
int pb_job_try(pb_job *job, const char *const *argv);
/* Fails with the end of the log unless the command succeeds. `what` is the subject of "failed". */
int pb_job_run(pb_job *job, const char *what, const char *const *argv);
int pb_job_failure(const pb_job *job, const char *what, int status);
int pb_job_log(pb_job *job, const char *text);
/* Whether the root has a program of that name on the job's PATH. */
bool pb_job_has_program(const pb_job *job, const char *name);
/* Runs ldconfig, where the root has it. */
int pb_job_link_libraries(pb_job *job, bool make_symlinks);

/* Makes the changes the step's result. */
int pb_job_commit(pb_job *job, const pb_layer_rules *rules);
