#include "core/progress.h"

#include "core/process.h"

#include <pthread.h>
#include <sys/ioctl.h>

enum { PLAIN_INTERVAL_SECONDS = 15, FRAME_NANOSECONDS = 100 * 1000 * 1000 };

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t stop;
    pthread_t thread;
    bool running, live;
    int lines_drawn;
    PB_LIST(pb_task *) tasks;
} view = {.mutex = PTHREAD_MUTEX_INITIALIZER, .stop = PTHREAD_COND_INITIALIZER};

static __thread pb_task *current;

pb_size_text pb_human_size(uint64_t bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1000 && unit + 1 < PB_COUNT(units); unit++)
        value /= 1000;
    pb_size_text size;
    snprintf(size.text, sizeof size.text, "%.*f %s", unit ? 1 : 0, value, units[unit]);
    return size;
}

static char *describe(const pb_task *task, double now)
{
    pb_buffer line = {0};
    pb_buffer_printf(&line, "%s: %s, %.0f s", task->name, task->action, now - task->began);
    if (task->bytes) {
        pb_buffer_printf(&line, ", %s", pb_human_size(task->bytes).text);
        if (task->total)
            pb_buffer_printf(&line, " of %s", pb_human_size(task->total).text);
        double rate = (double)task->bytes / PB_MAX(now - task->counting_since, 0.01);
        pb_buffer_printf(&line, ", %s/s", pb_human_size((uint64_t)rate).text);
    } else if (*task->detail) {
        pb_buffer_printf(&line, " | %s", task->detail);
    }
    return line.data;
}

/* Replaces the live lines, first printing `permanent` above them. */
static void redraw(const char *permanent)
{
    PB_AUTO(pb_buffer) frame = {0};
    if (view.lines_drawn)
        pb_buffer_printf(&frame, "\033[%dA\r\033[J", view.lines_drawn);
    view.lines_drawn = 0;
    if (permanent)
        pb_buffer_printf(&frame, "%s\n", permanent);
    struct winsize window = {0};
    if (view.live && (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) < 0 || !window.ws_col))
        window = (struct winsize){.ws_row = 24, .ws_col = 80};
    PB_EACH (task, view.tasks) {
        if (view.lines_drawn + 2 > window.ws_row)
            break;
        PB_AUTO_FREE char *line = describe(*task, pb_now());
        pb_buffer_printf(&frame, "\033[36m%.*s\033[0m\n", window.ws_col - 1, line);
        view.lines_drawn++;
    }
    fputs(pb_buffer_text(&frame), stderr);
}

static void print_long_running_tasks(void)
{
    double now = pb_now();
    PB_EACH (task, view.tasks) {
        if (now - (*task)->last_printed < PLAIN_INTERVAL_SECONDS)
            continue;
        (*task)->last_printed = now;
        PB_AUTO_FREE char *line = describe(*task, now);
        redraw(line);
    }
}

static void *refresh(void *unused)
{
    pthread_mutex_lock(&view.mutex);
    while (view.running) {
        if (view.live)
            redraw(NULL);
        else
            print_long_running_tasks();
        struct timespec next;
        clock_gettime(CLOCK_MONOTONIC, &next);
        next.tv_nsec += FRAME_NANOSECONDS;
        next.tv_sec += next.tv_nsec / 1000000000;
        next.tv_nsec %= 1000000000;
        pthread_cond_clockwait(&view.stop, &view.mutex, CLOCK_MONOTONIC, &next);
    }
    pthread_mutex_unlock(&view.mutex);
    return unused;
}

void pb_progress_start(void)
{
    pthread_mutex_lock(&view.mutex);
    view.live = isatty(STDERR_FILENO) && !pb_getenv("CI") && !pb_equal(getenv("TERM"), "dumb");
    view.running = pthread_create(&view.thread, NULL, refresh, NULL) == 0;
    pthread_mutex_unlock(&view.mutex);
}

void pb_progress_stop(void)
{
    pthread_mutex_lock(&view.mutex);
    bool was_running = view.running;
    view.running = view.live = false;
    redraw(NULL);
    pthread_cond_signal(&view.stop);
    pthread_mutex_unlock(&view.mutex);
    if (was_running)
        pthread_join(view.thread, NULL);
}

void pb_say(const char *format, ...)
{
    PB_FORMAT_ARGUMENTS(text, format);
    pthread_mutex_lock(&view.mutex);
    redraw(text);
    pthread_mutex_unlock(&view.mutex);
}

void pb_note(const char *format, ...)
{
    PB_FORMAT_ARGUMENTS(text, format);
    pb_say("%s: %s", current ? current->name : "primusbuild", text);
}

void pb_note_output(const char *text, size_t size)
{
    if (view.live || !size)
        return;
    PB_AUTO_FREE char *plain = pb_alloc(size + 1);
    /* A command must not steer the terminal that later shows the log. */
    for (size_t i = 0; i < size; i++)
        plain[i] =
            (unsigned char)text[i] >= ' ' || (text[i] && strchr("\t\r\n", text[i])) ? text[i] : '?';
    plain[size] = '\0';
    PB_AUTO(pb_strings) lines = pb_split(plain, "\r\n");
    PB_EACH (line, lines)
        pb_note("| %s", *line);
}

void pb_task_begin(pb_task *task, const char *name, const char *format, ...)
{
    PB_FORMAT_ARGUMENTS(action, format);
    double now = pb_now();
    *task = (pb_task){.began = now, .counting_since = now, .last_printed = now, .outer = current};
    if (!name)
        name = current ? current->name : "primusbuild";
    snprintf(task->name, sizeof task->name, "%s", name);
    snprintf(task->action, sizeof task->action, "%s", action);
    current = task;
    pthread_mutex_lock(&view.mutex);
    PB_PUSH(view.tasks, task);
    pthread_mutex_unlock(&view.mutex);
}

void pb_task_announce(pb_task *task)
{
    if (!view.live)
        pb_say("%s: %s", task->name, task->action);
}

void pb_task_release(pb_task *task)
{
    if (current != task)
        return;
    current = task->outer;
    pthread_mutex_lock(&view.mutex);
    size_t kept = 0;
    PB_EACH (other, view.tasks)
        if (*other != task)
            view.tasks.items[kept++] = *other;
    view.tasks.count = kept;
    pthread_mutex_unlock(&view.mutex);
}

pb_task *pb_task_current(void)
{
    return current;
}

void pb_task_adopt(pb_task *task)
{
    current = task;
}

void pb_progress_action(const char *action, uint64_t total)
{
    if (!current)
        return;
    pthread_mutex_lock(&view.mutex);
    if (action)
        snprintf(current->action, sizeof current->action, "%s", action);
    current->bytes = 0;
    current->total = total;
    current->counting_since = pb_now();
    *current->detail = '\0';
    pthread_mutex_unlock(&view.mutex);
}

void pb_progress_advance(uint64_t bytes)
{
    if (!current)
        return;
    pthread_mutex_lock(&view.mutex);
    current->bytes += bytes;
    pthread_mutex_unlock(&view.mutex);
}

void pb_progress_detail(const char *text, size_t size)
{
    while (size && (unsigned char)text[size - 1] <= ' ')
        size--;
    if (!current || !size)
        return;
    const char *newline = memrchr(text, '\n', size);
    const char *line = newline ? newline + 1 : text;
    size_t length = PB_MIN((size_t)(text + size - line), sizeof current->detail - 1);
    pthread_mutex_lock(&view.mutex);
    /* Control codes and wide characters would break the count of lines drawn. */
    for (size_t i = 0; i < length; i++)
        current->detail[i] = line[i] >= ' ' && line[i] <= '~' ? line[i] : ' ';
    current->detail[length] = '\0';
    pthread_mutex_unlock(&view.mutex);
}
