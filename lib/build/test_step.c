/* Runs a component's tests over its layer, and gathers their results. */
#include "build/checks.h"

#include "build/construction.h"
#include "build/gpu_access.h"
#include "build/junit.h"
#include "build/test_budget.h"
#include "build/workspace.h"
#include "core/progress.h"

#include <fnmatch.h>

/* From here on, an exit status is that of timeout, of a missing program or of a signal. */
enum { FIRST_CRASH_STATUS = 124 };

static const pb_component_step *built_of(const pb_step *step)
{
    return ((const pb_check_step *)step->detail)->component->detail;
}

typedef struct {
    pb_junit results;
    json_t *seen; /* path -> its change time, so that only new files are read */
    bool read;    /* false while the files that were there before are noted */
    const char *top, *pattern;
    size_t matched;
} collector;

static void collector_release(collector *self)
{
    json_decref(self->seen);
}

static int collect_file(collector *self, const char *path, const char *relative,
                        const struct stat *status)
{
    PB_AUTO_FREE char *stamp = pb_format("%jd.%ld %jd", (intmax_t)status->st_ctim.tv_sec,
                                         status->st_ctim.tv_nsec, (intmax_t)status->st_size);
    if (!S_ISREG(status->st_mode) || pb_equal(pb_json_text(self->seen, path), stamp))
        return 0;
    json_object_set_new_nocheck(self->seen, path, json_string(stamp));
    if (!self->read)
        return 0;
    self->matched++;
    PB_AUTO_FREE char *folder = pb_path_parent(relative);
    if (pb_junit_read(&self->results, path, pb_equal(folder, ".") ? "" : folder) < 0)
        return pb_context("the tests left %s damaged, which no budget covers", relative);
    return 0;
}

static int collect_entry(const pb_entry *entry, void *context)
{
    collector *self = context;
    PB_AUTO_FREE char *path = pb_path_join(self->top, entry->path);
    const char *pattern = pb_after(self->pattern, "**/");
    /* A star reaches through folders; a leading pair of stars may also stand for none. */
    if (fnmatch(pattern ?: self->pattern, entry->path, 0) != 0 &&
        fnmatch(self->pattern, entry->path, 0) != 0)
        return 0;
    return collect_file(self, path, entry->path, &entry->status);
}

/* `given` is a file, a folder of them, or a pattern. */
static int collect(collector *self, const pb_job *job, const char *given)
{
    size_t fixed = strcspn(given, "*?[");
    while (given[fixed] && fixed && given[fixed - 1] != '/')
        fixed--;
    PB_AUTO_FREE char *start = pb_copy_n(given, fixed);
    PB_AUTO_FREE char *inside = pb_path_join(job->dir, start);
    PB_AUTO_FREE char *top = pb_sandbox_written(&job->sandbox, inside);
    struct stat status;
    if (stat(top, &status) < 0)
        return 0;
    if (!S_ISDIR(status.st_mode))
        return collect_file(self, top, pb_path_name(given), &status);
    self->top = top;
    self->pattern = given[fixed] ? given + fixed : "*.xml";
    return pb_tree_walk(top, collect_entry, NULL, self);
}

static int run_command(pb_job *job, const char *command, collector *self, size_t *matched)
{
    const pb_component_step *built = built_of(job->step);
    const pb_texts *junit = &built->component->test.junit;
    size_t failures = self->results.failures;
    int status = pb_script_try(&built->script, job, command);
    PB_TRY(status);
    PB_EACH (pattern, *junit) {
        self->matched = 0;
        if (collect(self, job, pattern->text) < 0)
            return pb_job_hint_log(job);
        matched[pattern - junit->items] += self->matched;
    }
    if (status == 0 || (status < FIRST_CRASH_STATUS && self->results.failures > failures))
        return 0;
    if (!junit->count)
        return pb_job_failure(job, "the test", status);
    (void)pb_fail("the tests crashed, which no budget covers: they ended with status %d%s", status,
                  status < FIRST_CRASH_STATUS ? ", and wrote no JUnit XML with a failure" : "");
    return pb_job_hint_log(job);
}

static int run_commands(pb_job *job)
{
    const pb_check_step *self = job->step->detail;
    const pb_texts *junit = &built_of(job->step)->component->test.junit;
    PB_AUTO(collector)
    found = {{pb_json_member(job->step->record, "suites", json_object())}, json_object()};
    PB_EACH (pattern, *junit)
        PB_TRY(collect(&found, job, pattern->text));
    found.read = true;
    PB_AUTO_FREE size_t *matched = pb_alloc(junit->count * sizeof *matched);
    PB_EACH (command, self->commands)
        PB_TRY(run_command(job, *command, &found, matched));
    PB_EACH (pattern, *junit)
        if (!matched[pattern - junit->items] || !found.results.cases) {
            (void)pb_fail("the tests wrote no %s %s, which no budget covers",
                          matched[pattern - junit->items] ? "test case into" : "JUnit XML at",
                          pattern->text);
            return pb_job_hint_log(job);
        }
    return 0;
}

static int find_or_rebuild_tree(pb_step *step, pb_build_tree *tree)
{
    const pb_step *component = ((const pb_check_step *)step->detail)->component;
    PB_TRY(pb_build_tree_open(tree, component));
    if (!pb_build_tree_is_complete(tree)) {
        pb_note("the build tree is gone, so it is built again");
        PB_AUTO(pb_job) job = {0};
        PB_TRY(pb_job_open(&job, step, &component->below));
        PB_TRY(pb_construct(component, &job, tree, false));
    }
    tree->keep = true;
    return 0;
}

static int run_tests(pb_step *step)
{
    const pb_check_step *self = step->detail;
    const pb_component *component = built_of(step)->component;
    bool in_tree = component->test.build_tree;
    PB_AUTO(pb_build_tree) tree = {0};
    if (in_tree && (!component->keep_at.text || component->system == PB_CMAKE))
        PB_TRY(find_or_rebuild_tree(step, &tree));
    PB_AUTO(pb_job) job = {0};
    PB_TRY(pb_job_open(&job, step, &step->below));
    if (tree.dir)
        PB_TRY(pb_build_tree_share(&tree, &job, PB_SHARE_UNDER_OVERLAY));
    if (!in_tree)
        PB_TRY(pb_workspace_write(self->component, &job, false, false));
    PB_TRY(pb_workspace_set_environment(self->component, &job, &self->env));
    job.dir = pb_workspace_source(self->component, &job, in_tree);
    pb_job_default(&job, "SOURCE_DIR", "%s", job.dir);
    if (in_tree && component->system == PB_CMAKE)
        job.dir = pb_workspace_objects(self->component, &job);
    PB_TRY(pb_gpus_hand_over(&job));
    return run_commands(&job);
}

static int make(pb_step *step)
{
    return pb_gpus_take_turn(step, run_tests);
}

/* The tests are in the source, which may change while the layer stays. */
static int describe(pb_step *step)
{
    pb_step_input(step, "the component's build", "%s",
                  ((const pb_check_step *)step->detail)->component->key.text);
    return 0;
}

static int fetch(pb_step *step)
{
    return pb_component_fetch(((const pb_check_step *)step->detail)->component);
}

json_t *pb_test_step_summary(const pb_step *step, const json_t *record)
{
    return pb_test_summary(&built_of(step)->component->test, json_object_get(record, "suites"),
                           step->build->gpus);
}

/* Failed tests run again if the command is repeated as it was, and not for a changed rule. */
static bool outdated(const pb_step *step, const json_t *record)
{
    PB_AUTO_JSON json_t *summary = pb_test_step_summary(step, record);
    return pb_equal(pb_json_text(record, "failed_as"), pb_json_digest(summary).text);
}

static int accept_results(pb_step *step)
{
    PB_AUTO_JSON json_t *summary = pb_test_step_summary(step, step->record);
    if (pb_test_judge(summary) < 0) {
        pb_error *error = pb_error_take();
        pb_json_set_text(step->record, "failed_as", pb_json_digest(summary).text);
        pb_store_put_record(&step->build->store, &step->key, step->record);
        pb_error_raise(error);
        return step->log_path ? pb_hint("the whole log: %s", step->log_path) : -1;
    }
    int passed, failed, skipped, excluded, budget;
    json_unpack(summary, "{s:i, s:i, s:i, s:i, s:i}", "passed", &passed, "failed", &failed,
                "skipped", &skipped, "excluded", &excluded, "budget", &budget);
    if (built_of(step)->component->test.junit.count && (failed || step->status == PB_BUILT))
        pb_say("%s: %d passed, %d failed of a budget of %d, %d skipped, %d excluded", step->name,
               passed, failed, budget, skipped, excluded);
    return 0;
}

const pb_step_kind pb_test_kind = {describe,
                                   make,
                                   .fetch = fetch,
                                   .accept = accept_results,
                                   .outdated = outdated,
                                   .release = pb_check_step_release,
                                   .judges = true};
