/* Everything that goes to stderr: a live view on a terminal, plain lines anywhere else. */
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

/* One line of the view. It is the current task of the thread that began it, until released. */
typedef struct pb_task {
    char name[96], action[128], detail[160];
    uint64_t bytes, total;
    double began, counting_since, last_printed;
    struct pb_task *outer;
} pb_task;

/* `name` may be NULL, for that of the current task. Plain lines name a task when it begins only
 * if it is announced; any task that lasts is named now and then. */
void pb_task_begin(pb_task *task, const char *name, const char *format, ...) PB_PRINTF(3);
void pb_task_announce(pb_task *task);
void pb_task_release(pb_task *task);

/* Lets a helper thread count toward the task of the thread that it helps. */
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
