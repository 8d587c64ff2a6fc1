#include "build/component/checkpoint.h"

#include "core/process.h"
#include "core/tree.h"

#include <time.h>

enum { DEFAULT_SYNC_SECONDS = 60, TEXT_LIMIT = 256 << 20, CLOCK_TICK_MICROSECONDS = 11000 };
/* Polling takes about a thirtieth of one core. */
static const double PAUSE_FACTOR = 30, SHORTEST_PAUSE = 0.02, LONGEST_PAUSE = 2;

#define BILLION 1000000000LL

static char *boot_id(void)
{
    pb_buffer text = {0};
    pb_file_read("/proc/sys/kernel/random/boot_id", 1 << 20, &text);
    return pb_buffer_take(&text);
}

int pb_checkpoint_open(pb_checkpoint *self, const char *dir, const char *tree)
{
    *self = (pb_checkpoint){pb_path_join(dir, tree), pb_path_join(dir, "journal"),
                            pb_path_join(dir, "tmp"), pb_path_join(dir, "progress"),
                            pb_path_join(dir, "synced")};
    self->sync_seconds =
        strtod(getenv("PRIMUSBUILD_SYNC_SECONDS") ?: "", NULL) ?: DEFAULT_SYNC_SECONDS;
    struct stat status;
    PB_AUTO_FREE char *boot = boot_id();
    self->progress = pb_json_read(self->progress_path);
    if (!pb_equal(pb_json_text(self->progress, "boot"), boot)) {
        json_decref(self->progress);
        self->progress = pb_json_read(self->synced_path);
    } else if (json_object_get(self->progress, "watched") &&
               stat(self->progress_path, &status) == 0) {
        json_object_set_new(self->progress, "suspect_since",
                            json_integer(status.st_mtim.tv_sec * BILLION + status.st_mtim.tv_nsec));
    }
    pb_error_clear();
    PB_AUTO_CLOSE int fd = pb_file_open(self->journal, O_WRONLY | O_CREAT);
    return fd < 0 ? -1 : 0;
}

void pb_checkpoint_release(pb_checkpoint *self)
{
    free(self->tree);
    free(self->journal);
    free(self->tmp);
    free(self->progress_path);
    free(self->synced_path);
    json_decref(self->progress);
}

bool pb_checkpoint_exists(const pb_checkpoint *self)
{
    return json_is_object(self->progress);
}

int pb_checkpoint_discard(pb_checkpoint *self)
{
    json_decref(PB_STEAL(self->progress));
    PB_TRY(pb_tree_remove(self->synced_path));
    return pb_tree_remove(self->progress_path);
}

static void stamp(const pb_checkpoint *self, const char *path)
{
    struct timespec time = {self->last_known / BILLION, self->last_known % BILLION};
    utimensat(AT_FDCWD, path, (struct timespec[]){time, time}, 0);
}

/* This file is trusted only until the next boot, so it needs no fsync. */
static int save_progress(pb_checkpoint *self)
{
    PB_AUTO_FREE char *boot = boot_id();
    pb_json_set_text(self->progress, "boot", boot);
    PB_AUTO_FREE char *text = pb_json_compact(self->progress);
    PB_AUTO_FREE char *partial = pb_path_partial(self->progress_path);
    PB_TRY(pb_file_write(partial, text, strlen(text)));
    stamp(self, partial);
    return rename(partial, self->progress_path) < 0 ? pb_fail_errno("cannot write %s", partial) : 0;
}

static json_int_t journal_size(const pb_checkpoint *self)
{
    struct stat status;
    return stat(self->journal, &status) == 0 ? status.st_size : 0;
}

/* Files get their times from this clock. */
static json_int_t file_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return now.tv_sec * BILLION + now.tv_nsec;
}

static void note_running(pb_checkpoint *self, json_int_t seen, const pb_strings *running)
{
    json_object_set_new(self->progress, "journal", json_integer(seen));
    json_object_set_new(self->progress, "running", pb_json_from_strings(running));
}

int pb_checkpoint_begin(pb_checkpoint *self, const char *inside, int log)
{
    usleep(CLOCK_TICK_MICROSECONDS); /* so that every existing file is older */
    self->last_known = file_clock();
    json_int_t since =
        json_integer_value(json_object_get(self->progress, "began")) ?: self->last_known;
    json_decref(self->progress);
    self->progress = json_pack("{s:I, s:b}", "began", since, "watched", true);
    pb_json_set_text(self->progress, "inside", inside);
    note_running(self, journal_size(self), &(pb_strings){0});
    self->last_sync = pb_now();
    self->log = log;
    self->log_read = lseek(log, 0, SEEK_END);
    return save_progress(self);
}

/* make keeps what a failed job wrote if the target is precious, or a folder. */
static void note_failure(const char *line, void *progress)
{
    PB_AUTO_FREE char *target = pb_make_failed_target(line);
    if (target)
        json_array_append_new(pb_json_member(progress, "failed", json_array()),
                              json_string(target));
}

static int save_ninja_log(const pb_entry *entry, void *context)
{
    json_t *logs = context;
    if (!pb_equal(entry->name, ".ninja_log") || !S_ISREG(entry->status.st_mode))
        return 0;
    PB_AUTO(pb_buffer) text = {0};
    PB_TRY(pb_entry_read(entry, TEXT_LIMIT, &text));
    json_object_set_new(logs, entry->path, json_string(text.data));
    return 0;
}

/* Ninja's log may reach the disk before the objects that it names, so the logs are copied before
 * the sync. If a file disappears during the walk, this sync fails and is soon tried again. */
static int sync_to_disk(pb_checkpoint *self, json_int_t time)
{
    PB_AUTO_JSON json_t *synced = json_deep_copy(self->progress);
    json_object_del(synced, "watched");
    json_object_set_new(synced, "suspect_since", json_integer(time));
    PB_TRY(pb_tree_walk(self->tree, save_ninja_log, NULL,
                        pb_json_member(synced, "ninja", json_object())));
    PB_AUTO_CLOSE int fd = pb_file_open(self->tree, O_RDONLY | O_DIRECTORY);
    if (syncfs(fd) < 0)
        return pb_fail_errno("cannot sync %s", self->tree);
    return pb_json_write(self->synced_path, synced);
}

double pb_checkpoint_watch(void *context, pid_t first_process)
{
    pb_checkpoint *self = context;
    double began = pb_now();
    json_int_t time = file_clock(), seen = journal_size(self);
    PB_AUTO(pb_strings) running = {0};
    PB_AUTO_JSON json_t *before = json_deep_copy(self->progress);
    bool known = pb_make_jobs_running(first_process, &running);
    pb_file_each_line(self->log, &self->log_read, note_failure, self->progress);
    if (known) {
        note_running(self, seen, &running);
        self->last_known = time;
    }
    if (json_equal(before, self->progress))
        stamp(self, self->progress_path);
    else
        save_progress(self);
    double pause = (pb_now() - began) * PAUSE_FACTOR;
    if (known && began - self->last_sync > self->sync_seconds)
        self->last_sync =
            sync_to_disk(self, time) == 0 ? pb_now() : began - self->sync_seconds * 0.9;
    pb_error_clear();
    return PB_MIN(PB_MAX(pause, SHORTEST_PAUSE), LONGEST_PAUSE);
}

void pb_checkpoint_mark_idle(pb_checkpoint *self)
{
    pb_error *pending = pb_error_take();
    pb_file_each_line(self->log, &self->log_read, note_failure, self->progress);
    note_running(self, journal_size(self), &(pb_strings){0});
    json_object_del(self->progress, "watched");
    save_progress(self);
    pb_error_raise(pending);
}

int pb_checkpoint_mark_complete(pb_checkpoint *self)
{
    self->progress = self->progress ?: json_object();
    json_object_set_new(self->progress, "complete", json_true());
    return save_progress(self);
}

bool pb_checkpoint_is_complete(const pb_checkpoint *self)
{
    return json_object_get(self->progress, "complete");
}
