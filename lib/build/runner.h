/*
 * A runner runs one step's commands. It holds their sandbox, variables, working folder and log.
 *
 * Declare a runner zeroed, with PB_AUTO. It borrows its step, and `dir`, `hosts` and `capture`; it
 * owns its other fields. Only the thread that works on the step uses it. A recipe's steps open
 * their runners through packages/recipe_runner.h.
 */
#pragma once

#include "build/context.h"
#include "build/normal_form.h"
#include "sandbox/sandbox.h"
#include "source/secret_file.h"

/* The host's trusted certificates, in a runner that has the network. */
#define PB_CERTIFICATES PB_INSIDE "/certificates.pem"

struct pb_runner {
    pb_step *step;
    pb_sandbox sandbox;
    pb_strings env;
    const char *dir;
    bool network;
    pb_account account;
    pb_volumes volumes;
    const char *hosts;
    int last_status;
    pb_buffer *capture;   /* if set, gets the commands' output too */
    bool discard_changes; /* as in pb_sandbox_command, like the next two */
    double (*watch)(void *context, pid_t first_process);
    void *watch_context;
    PB_LIST(pb_buffer) secrets; /* the content of each secret */
    pb_secret_values secret_values;
    char *log_path;
    int log;
};

/* Opens a runner with no variables and none of our files in its root; see pb_sandbox_open_plain. */
int pb_runner_open_plain(pb_runner *runner, pb_step *step);
/* Creates the step's log. Only the functions that open a runner call this. */
int pb_runner_open_log(pb_runner *runner);
void pb_runner_release(pb_runner *runner);

/* Runs a command, and returns its exit status, or -1 if it could not be run. */
int pb_runner_try(pb_runner *runner, const char *const *argv);
/* Runs a command, and fails with the end of the log unless it succeeds. `what` is the subject of
 * "failed". */
int pb_runner_run(pb_runner *runner, const char *what, const char *const *argv);
int pb_runner_failure(const pb_runner *runner, const char *what, int status);
int pb_runner_hint_log(const pb_runner *runner);
int pb_runner_log(pb_runner *runner, const char *text);
/* Returns the path in the sandbox of a program on the runner's PATH, as a new string; or NULL. */
char *pb_runner_find_program(const pb_runner *runner, const char *name);
bool pb_runner_has_program(const pb_runner *runner, const char *name);
/* Returns 1 if the runner's python3 can import the module, else 0, or -1. */
int pb_runner_has_module(pb_runner *runner, const char *module);
/* For `python3 -c`: exits with 0 if the module that its argument names can be imported. */
#define PB_FIND_MODULE                                                                             \
    "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))"
/* Sets a variable, unless it is already set. */
void pb_runner_default_env(pb_runner *runner, const char *name, const char *format, ...)
    PB_PRINTF(3);
void pb_runner_prepend_path(pb_runner *runner, const char *name, const char *path);
/* Like pb_sandbox_inside, but the result lives as long as the build. */
const char *pb_runner_inside(const pb_runner *runner, const char *name);
