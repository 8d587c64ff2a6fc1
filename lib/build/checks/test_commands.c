#include "build/checks/test_commands.h"

#include "build/checks/junit.h"
#include "sandbox/boundary.h"

#include <fnmatch.h>

/* Exit statuses from this one up mean a timeout, a missing program or a signal. */
enum { FIRST_CRASH_STATUS = 124 };

typedef struct {
    pb_junit results;
    json_t *seen; /* path -> its change time, so that only new files are read */
    bool read;    /* false during the first pass, which only notes existing files */
    const char *top, *pattern, *variant;
    size_t matched;
} collector;

static void collector_release(collector *self)
{
    json_decref(self->seen);
}

static int collect_file(collector *self, int fd, const char *path, const char *relative)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -1;
    PB_AUTO_FREE char *stamp = pb_format("%jd.%ld %jd", (intmax_t)status.st_ctim.tv_sec,
                                         status.st_ctim.tv_nsec, (intmax_t)status.st_size);
    if (pb_equal(pb_json_text(self->seen, path), stamp))
        return 0;
    json_object_set_new_nocheck(self->seen, path, json_string(stamp));
    if (!self->read)
        return 0;
    self->matched++;
    PB_AUTO_FREE char *named = pb_path_join(self->variant, relative);
    PB_AUTO_FREE char *folder = pb_path_parent(named);
    if (pb_junit_read(&self->results, fd, pb_equal(folder, ".") ? "" : folder) < 0)
        return pb_context("the tests left %s damaged, which no budget covers", relative);
    return 0;
}

static int collect_entry(const pb_entry *entry, void *context)
{
    collector *self = context;
    PB_AUTO_FREE char *path = pb_path_join(self->top, entry->path);
    const char *pattern = pb_after(self->pattern, "**/");
    /* Here * also matches slashes, and a leading pair of stars may match no folder at all. */
    if (fnmatch(pattern ?: self->pattern, entry->path, 0) != 0 &&
        fnmatch(self->pattern, entry->path, 0) != 0)
        return 0;
    if (!S_ISREG(entry->status.st_mode))
        return 0;
    PB_AUTO_CLOSE int fd = pb_entry_open(entry);
    return fd < 0 ? -1 : collect_file(self, fd, path, entry->path);
}

/* Returns the length of the leading folders that have no wildcard. */
static size_t fixed_length(const char *given)
{
    size_t fixed = strcspn(given, "*?[");
    while (given[fixed] && fixed && given[fixed - 1] != '/')
        fixed--;
    return fixed;
}

static char *folder_of(const char *given)
{
    PB_AUTO_FREE char *fixed = pb_copy_n(given, fixed_length(given));
    return pb_ends_with(fixed, ".xml") ? pb_path_parent(fixed) : pb_path_inside(fixed) ?: pb_copy(fixed);
}

/* Entries in different folders, such as gloo/r.xml and nccl/r.xml, are variants and not reruns. */
static char *variant_of(const pb_texts *junit, const char *given)
{
    PB_AUTO_FREE char *own = folder_of(given);
    PB_EACH (other, *junit) {
        PB_AUTO_FREE char *folder = folder_of(other->text);
        if (!pb_equal(*folder ? folder : ".", *own ? own : "."))
            return PB_STEAL(own);
    }
    return pb_copy("");
}

/* `given` is a file, a folder of them, or a pattern. */
static int collect(collector *self, const pb_runner *runner, const pb_texts *junit,
                   const char *given)
{
    size_t fixed = fixed_length(given);
    PB_AUTO_FREE char *variant = variant_of(junit, given);
    self->variant = variant;
    PB_AUTO_FREE char *start = pb_copy_n(given, fixed);
    PB_AUTO_FREE char *inside = pb_path_join(runner->dir, start);
    PB_AUTO_CLOSE int fd = pb_boundary_open(&runner->sandbox, inside);
    struct stat status;
    if (fstat(fd, &status) < 0)
        return 0;
    if (!S_ISDIR(status.st_mode))
        return collect_file(self, fd, inside, pb_path_name(given));
    self->top = inside;
    self->pattern = given[fixed] ? given + fixed : "*.xml";
    return pb_tree_walk_at(fd, collect_entry, NULL, self);
}

/* Under bash, every line runs even after a failure, and each failed status is collected. */
static int run_to_the_end(pb_runner *runner, const pb_script *script, const char *command,
                          pb_strings *statuses)
{
    const char *path = pb_runner_inside(runner, "statuses");
    PB_TRY(pb_boundary_put(&runner->sandbox, path, ""));
    pb_env_set(&runner->env, "PRIMUSBUILD_STATUSES", path);
    bool bash = !script->shell.count && pb_runner_has_program(runner, "bash");
    PB_AUTO_FREE char *text = pb_format(
        "%s%s", bash ? "set +e; trap 'echo $? >>\"$PRIMUSBUILD_STATUSES\"' ERR; " : "", command);
    int status = pb_script_try(script, runner, text);
    PB_TRY(status);
    PB_AUTO(pb_buffer) noted = {0};
    PB_TRY(pb_boundary_read(&runner->sandbox, path, 16 << 20, &noted));
    *statuses = pb_split(pb_buffer_text(&noted), "\n");
    if (status &&
        (!statuses->count || strtol(statuses->items[statuses->count - 1], NULL, 10) != status))
        pb_strings_addf(statuses, "%d", status);
    return 0;
}

/* pytest writes valid XML after pytest.exit or --maxfail. Only its banner shows the early end. */
static void note_early_end(const char *line, void *context)
{
    const char *reason = pb_after(line, "!") ? line + strspn(line, "! ") : "";
    *(bool *)context |=
        pb_ends_with(line, "!") &&
        (pb_after(reason, "_pytest.outcomes.Exit") || pb_after(reason, "Interrupted:") ||
         pb_after(reason, "KeyboardInterrupt") || pb_after(reason, "stopping after"));
}

static int run_command(pb_runner *runner, const pb_component_step *built, const char *command,
                       collector *self, size_t *matched)
{
    const pb_texts *junit = &built->component->test.junit;
    size_t explained = self->results.files_with_failures;
    off_t logged = lseek(runner->log, 0, SEEK_END);
    PB_AUTO(pb_strings) statuses = {0};
    PB_TRY(run_to_the_end(runner, &built->script, command, &statuses));
    PB_EACH (pattern, *junit) {
        self->matched = 0;
        PB_TRY(collect(self, runner, junit, pattern->text));
        matched[pattern - junit->items] += self->matched;
    }
    PB_EACH (status, statuses) {
        bool crashed = strtol(*status, NULL, 10) >= FIRST_CRASH_STATUS;
        if (crashed || ++explained > self->results.files_with_failures)
            return pb_fail(
                "the tests crashed, which no budget covers: a command ended with status %s%s",
                *status, crashed ? "" : ", and wrote no JUnit XML with a failure");
    }
    bool ended_early = false;
    pb_file_each_line(runner->log, &logged, note_early_end, &ended_early);
    return ended_early ? pb_fail("pytest stopped before its last test, which no budget covers") : 0;
}

static int run_and_collect(pb_runner *runner, const pb_component_step *built,
                           const pb_strings *commands)
{
    const pb_texts *junit = &built->component->test.junit;
    PB_AUTO(collector)
    found = {{pb_record_member(runner->step->record, &pb_field_suites)}, json_object()};
    PB_EACH (pattern, *junit)
        PB_TRY(collect(&found, runner, junit, pattern->text));
    found.read = true;
    PB_AUTO_FREE size_t *matched = pb_alloc(junit->count * sizeof *matched);
    PB_EACH (command, *commands)
        PB_TRY(run_command(runner, built, *command, &found, matched));
    PB_EACH (pattern, *junit)
        if (!matched[pattern - junit->items] || !found.results.cases)
            return pb_fail("the tests wrote no %s %s, which no budget covers",
                           matched[pattern - junit->items] ? "test case into" : "JUnit XML at",
                           pattern->text);
    return 0;
}

int pb_test_run_commands(pb_runner *runner, const pb_component_step *built,
                         const pb_strings *commands)
{
    if (built->component->test.junit.count)
        return run_and_collect(runner, built, commands) < 0 ? pb_runner_hint_log(runner) : 0;
    PB_EACH (command, *commands) {
        int status = pb_script_try(&built->script, runner, *command);
        if (status)
            return status < 0 ? -1 : pb_runner_failure(runner, "the test", status);
    }
    return 0;
}
