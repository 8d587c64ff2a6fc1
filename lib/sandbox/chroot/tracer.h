/*
 * Nothing can be mounted in a chroot, so its commands are traced. A filter stops the calls that
 * take a path, and for one in /proc, /sys or /dev the tracer makes the call itself, outside the
 * chroot.
 */
#pragma once

#include "sandbox/chroot/tracee.h"
#include "sandbox/operation.h"

/* Makes the filter that stops those calls. */
int pb_tracer_filter(bool has_network, pb_buffer *filter);
/* Adds the calls that change files to a context of libseccomp, and returns as that does. */
int pb_tracer_filter_changes(void *context);

/* The rest runs in a clone of a process with threads, so it may not allocate or take locks. */

int pb_tracer_attach(pid_t command);
/* Serves the command until it ends or SIGTERM comes, and kills all that is left. Returns its
 * status. */
int pb_tracer_run(const pb_launch *launch, pid_t command);

/* Deals with a stopped call. Returns whether pb_tracer_note_written is due when the call ends. */
bool pb_tracer_serve(const pb_launch *launch, pb_tracee *tracee);
void pb_tracer_note_written(const pb_launch *launch, pid_t id, int fd);
/* Returns the negative errno with which a mount would refuse the call, or 0. */
int pb_tracer_prepare_change(const pb_launch *launch, const pb_tracee *tracee);
/* Takes on the thread's fsuid and fsgid, since without CAP_SYS_PTRACE only a process's own user may
 * read its folder in /proc. A thread of 0 makes us root again. */
void pb_tracer_act_as(pid_t thread);
