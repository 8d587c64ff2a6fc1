/* Everything that goes to stderr: a live view on a terminal, and plain lines anywhere else. Any
 * thread may print. Each thread has a current task, whose name prefixes its notes. */
#pragma once

#include "core/text.h"

/* Starts and stops the periodic view. Lines can be printed without it. */
void pb_progress_start(void);
void pb_progress_stop(void);

void pb_say(const char *format, ...) PB_PRINTF(1);
/* Prints "NAME: TEXT", where NAME is that of this thread's task. */
void pb_note(const char *format, ...) PB_PRINTF(1);
#define pb_warn(...) pb_note("warning: " __VA_ARGS__)
/* Prints whole lines of a command's output as notes, unless the view is live. */
void pb_note_output(const char *text, size_t size);

/* One line of the view, usually on the caller's stack. It is the current task of the thread that
 * began it, until that thread releases it. */
typedef struct pb_task {
    char name[96], action[128], detail[160];
    uint64_t bytes, total;
    double began, counting_since, last_printed;
    struct pb_task *outer;
} pb_task;

/* A NULL `name` stands for the current task's name. Without a terminal, a task is printed when it
 * is announced, and then every 15 seconds. */
void pb_task_begin(pb_task *task, const char *name, const char *format, ...) PB_PRINTF(3);
void pb_task_announce(pb_task *task);
void pb_task_release(pb_task *task);

/* A helper thread adopts its parent's task, so that its progress counts toward that task. */
pb_task *pb_task_current(void);
void pb_task_adopt(pb_task *task);

/* These update the current task, if there is one. A total of 0 means unknown. */
void pb_progress_action(const char *action, uint64_t total);
void pb_progress_advance(uint64_t bytes);
void pb_progress_detail(const char *text, size_t size);

typedef struct {
    char text[16];
} pb_size_text;

pb_size_text pb_human_size(uint64_t bytes);
