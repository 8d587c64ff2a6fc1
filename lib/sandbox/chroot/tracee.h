/* Reads and changes a traced thread that has stopped at a system call. Only the tracer calls these.
 * It is cloned from a process with threads, so they may not allocate or take locks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

typedef struct {
    pid_t id;
    long call;
    uint64_t arguments[6], stack;
    struct user_regs_struct registers;
    bool has_injected;
    uint64_t signal_mask; /* from before the first injected call */
    int pending;          /* a wait status that came in between, or 0 */
} pb_tracee;

bool pb_tracee_open(pb_tracee *tracee, pid_t id);
bool pb_tracee_read(const pb_tracee *tracee, uint64_t address, void *data, size_t size);
/* Reads up to the NUL, and fails if that is past `capacity`. */
bool pb_tracee_read_text(const pb_tracee *tracee, uint64_t address, char *text, size_t capacity);
bool pb_tracee_write(const pb_tracee *tracee, uint64_t address, const void *data, size_t size);

/* Lets the call go on with a text in place of one argument. The register is not restored. */
bool pb_tracee_replace_text(pb_tracee *tracee, int argument, const char *text);
/* Gives the thread a copy of our descriptor. Returns its number there, or a negative errno. */
long pb_tracee_give_descriptor(pb_tracee *tracee, int fd, bool closes_on_exec);
/* The call is not made, and returns this: a value, or a negative errno. */
void pb_tracee_answer(pb_tracee *tracee, long result);
