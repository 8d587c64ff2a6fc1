#include "build/remote/slurm.h"

#include "build/component/artifact.h"
#include "build/log_excerpt.h"
#include "build/remote/worker.h"
#include "build/runner.h"
#include "core/process.h"
#include "core/progress.h"
#include "recipe/order.h"
#include "sandbox/ids.h"

#include <signal.h>

enum { MOST_TRIES = 3, LOG_PAUSE_US = 50000, TAIL_LINES = 40, PATIENCE_SECONDS = 600 };

static _Atomic int running_jobs, interruption;

typedef struct {
    pb_step *step;
    const char *name, *id, *output_path;
    const char *state, *node;
    const char *reason, *said_reason; /* why it is pending */
    int output, log;
    off_t offset;
    int exit_code; /* -1 until the worker has printed it */
} slurm_job;

static void interrupt(int number)
{
    interruption = number;
    signal(number, SIG_DFL);
    if (!running_jobs)
        raise(number);
}

const char *pb_slurm_folder(const pb_build *build)
{
    const char *lock = build->recipe->lock_path;
    return pb_build_text(build, "%.*s.slurm", (int)(strrchr(lock, '.') - lock), lock);
}

int pb_slurm_prepare(const pb_build *build)
{
    if (!build->options->cache_to.count)
        return pb_fail_usage("--executor slurm needs --cache-to, a registry or a folder that all "
                             "nodes reach");
    const pb_dockerfile_options *dockerfile = &build->options->dockerfile;
    if (dockerfile->agents.count || pb_equal(dockerfile->file, "-"))
        return pb_fail_usage(
            "--executor slurm cannot take an ssh agent or standard input to a node");
    signal(SIGINT, interrupt);
    signal(SIGTERM, interrupt);
    return 0;
}

static const pb_component *component_of(const pb_step *step)
{
    PB_EACH (component, step->build->recipe->components) {
        const char *rest = pb_after(step->name, (*component)->name.text);
        if (rest &&
            (!*rest || (*rest == ':' && (step->kind->is_check || pb_artifact_step_of(step)))))
            return *component;
    }
    return NULL;
}

/* Under --gpus, a check's or test's key includes this host's GPUs, so that step runs locally. */
bool pb_slurm_takes(const pb_step *step)
{
    const pb_build_options *options = step->build->options;
    if (pb_artifact_step_of(step) && pb_artifact_is_cached(step))
        return false;
    return options->on_slurm && (component_of(step) || step->kind->can_be_remote) &&
           !(step->kind->is_check && options->gpus);
}

/* Slurm must see the user's own ids, and not those of our namespace. A profile's defaults for
 * squeue and scancel, such as SQUEUE_PARTITION, are filters that would hide our jobs. */
static int call(const char *const *words, pb_command command, pb_buffer *output)
{
    PB_AUTO(pb_strings) argv = pb_ids_outer_prefix();
    PB_AUTO(pb_buffer) errors = {0};
    size_t count = argv.count;
    for (char **variable = environ; *variable; variable++) {
        if (!pb_after(*variable, "SQUEUE_") && !pb_after(*variable, "SCANCEL_"))
            continue;
        if (argv.count == count)
            pb_strings_add(&argv, "env");
        pb_strings_addf(&argv, "--unset=%.*s", (int)strcspn(*variable, "="), *variable);
    }
    pb_strings_extend(&argv, words);
    command.argv = (const char *const *)argv.items;
    command.output = output;
    command.errors = &errors;
    int status = pb_process_run(&command);
    pb_buffer_printf(&errors, "%s", "");
    return status > 0 ? pb_fail("%s failed: %s", *words, pb_trim(errors.data)) : status;
}

/* Leaves the state NULL if Slurm knows no such job. Until the id is known, only an active job
 * counts. */
static int ask(slurm_job *self)
{
    PB_AUTO(pb_buffer) output = {0};
    PB_TRY(call(PB_ARGV("squeue", "--me", "--noheader", "--all", "--name", self->name, "--states",
                        self->id ? "all" : "PD,CF,R,S", "--format", "%i|%T|%N |%r "),
                (pb_command){0}, &output));
    PB_AUTO(pb_strings) lines = pb_split(pb_buffer_text(&output), "\n");
    self->state = NULL;
    PB_EACH (line, lines) {
        PB_AUTO(pb_strings) cells = pb_split(*line, "|");
        if (cells.count < 4 || (self->id && !pb_equal(self->id, cells.items[0])))
            continue;
        self->id = pb_build_text(self->step->build, "%s", cells.items[0]);
        self->state = pb_build_text(self->step->build, "%s", cells.items[1]);
        if (*pb_trim(cells.items[2]))
            self->node = pb_build_text(self->step->build, "%s", pb_trim(cells.items[2]));
        self->reason = pb_build_text(self->step->build, "%s", pb_trim(cells.items[3]));
    }
    return 0;
}

static void add_resources(pb_strings *argv, const pb_resources *wanted)
{
    if (wanted->cores)
        pb_strings_addf(argv, "--cpus-per-task=%d", wanted->cores);
    if (wanted->memory)
        pb_strings_addf(argv, "--mem=%juM", (uintmax_t)PB_MAX(wanted->memory >> 20, 1));
    if (wanted->time.text)
        pb_strings_addf(argv, "--time=%s", wanted->time.text);
    if (wanted->partition.text)
        pb_strings_addf(argv, "--partition=%s", wanted->partition.text);
    if (wanted->constraint.text)
        pb_strings_addf(argv, "--constraint=%s", wanted->constraint.text);
    if (wanted->gpus.text && !pb_equal(wanted->gpus.text, "0"))
        pb_strings_addf(argv, "--gres=gpu:%s", wanted->gpus.text);
}

/* Slurm's own requeueing waits two minutes, so the driver resubmits a lost job itself. */
static int submit(slurm_job *self)
{
    const pb_build *build = self->step->build;
    PB_AUTO(pb_strings)
    argv = pb_split("sbatch --parsable --nodes=1 --ntasks=1 --no-requeue --export=ALL", " ");
    pb_strings_addf(&argv, "--job-name=%s", self->name);
    pb_strings_addf(&argv, "--output=%s/%%j.out", pb_slurm_folder(build));
    if (component_of(self->step))
        add_resources(&argv, &component_of(self->step)->resources);
    PB_AUTO_FREE char *script = pb_worker_script(build);
    PB_AUTO_FREE char *request = pb_worker_request(self->step);
    PB_AUTO(pb_buffer) output = {0};
    PB_TRY(pb_make_directories(pb_slurm_folder(build)));
    PB_TRY(call((const char *const *)argv.items,
                (pb_command){.env = PB_ARGV(request), .input = script}, &output));
    const char *id = pb_buffer_text(&output);
    self->id = pb_build_text(build, "%.*s", (int)strspn(id, PB_DIGITS), id);
    return *self->id ? 0 : pb_fail("sbatch gave no job id, but: %s", id);
}

static void take_line(const char *line, void *context)
{
    slurm_job *self = context;
    const char *code = pb_after(line, PB_WORKER_EXIT_LINE), *own = pb_after(line, self->step->name);
    if (code) {
        self->exit_code = (int)strtol(code, NULL, 10);
        return;
    }
    dprintf(self->log, "%s\n", line);
    if (own && pb_after(own, ": warning: "))
        pb_say("%s", line);
    pb_progress_detail(line, strlen(line));
}

static void read_output(slurm_job *self)
{
    if (self->output < 0)
        self->output = open(self->output_path, O_RDONLY | O_CLOEXEC);
    if (self->output >= 0)
        pb_file_each_line(self->output, &self->offset, take_line, self);
}

static bool is_among(const char *state, const char *states)
{
    PB_AUTO(pb_strings) list = pb_split(states, " ");
    return state && pb_strings_has(&list, state);
}

/* A job that only waits for its turn gets no message. Any other reason may need the user's
 * action. */
static void show_state(slurm_job *self)
{
    bool is_pending = pb_equal(self->state, "PENDING");
    bool has_reason = is_pending && self->reason && !pb_equal(self->reason, "None");
    PB_AUTO_FREE char *queued =
        has_reason ? pb_format("queued (%s)", self->reason) : pb_copy("queued");
    pb_progress_action(is_pending ? queued : "running on Slurm", 0);
    if (!has_reason || is_among(self->reason, "Priority Resources") ||
        pb_equal(self->reason, self->said_reason))
        return;
    self->said_reason = self->reason;
    if (strcasestr(self->reason, "held"))
        pb_warn("job %s is held (%s), and waits for `scontrol release %s`", self->id, self->reason,
                self->id);
    else
        pb_note("job %s is pending: %s", self->id, self->reason);
}

/* The job's output is read often. The controller is polled less and less often. */
static int follow(slurm_job *self)
{
    double began = pb_now(), asked = began, answered = began;
    for (self->state = "PENDING"; self->exit_code < 0 && !interruption; read_output(self)) {
        if (!self->state || is_among(self->state, "COMPLETED FAILED CANCELLED TIMEOUT DEADLINE "
                                                  "OUT_OF_MEMORY NODE_FAIL BOOT_FAIL PREEMPTED"))
            break;
        usleep(LOG_PAUSE_US);
        if (pb_now() - asked < PB_MIN(1 + (asked - began) / 10, 30))
            continue;
        asked = pb_now();
        if (ask(self) == 0)
            answered = asked;
        else if (asked - answered > PATIENCE_SECONDS)
            return pb_hint("job %s may still run, and the same command picks it up", self->id);
        pb_error_clear();
        show_state(self);
    }
    return 0;
}

static int run_once(slurm_job *self)
{
    *self = (slurm_job){self->step, self->name, .output = -1, self->log, .exit_code = -1};
    PB_TRY(ask(self));
    bool is_earlier = self->id;
    if (!is_earlier)
        PB_TRY(submit(self));
    pb_note("%s Slurm job %s", is_earlier ? "picked up" : "submitted as", self->id);
    const pb_build *build = self->step->build;
    self->output_path = pb_build_text(build, "%s/%s.out", pb_slurm_folder(build), self->id);
    int result = follow(self);
    pb_close_descriptor(&self->output);
    if (result == 0)
        unlink(self->output_path);
    return result;
}

static int explain(const slurm_job *self)
{
    const char *state = self->state ?: "unknown";
    if (self->exit_code == 0)
        (void)pb_fail("job %s has finished, but the shared cache lacks its result", self->id);
    else if (self->exit_code > 0)
        (void)pb_fail("its Slurm job %s failed", self->id);
    else
        (void)pb_fail("its Slurm job %s ended in the state %s", self->id, state);
    PB_AUTO(pb_strings) lines = pb_log_excerpt(self->step->log_path, TAIL_LINES);
    PB_EACH (line, lines)
        (void)pb_hint("| %s", *line);
    if (is_among(state, "TIMEOUT OUT_OF_MEMORY"))
        (void)pb_hint("raise %s under its `resources`", *state == 'T' ? "time" : "memory");
    else if (self->exit_code < 0 && !self->offset)
        (void)pb_hint("nodes must see this folder and %s", self->step->build->options->program);
    return pb_hint("the whole log: %s", self->step->log_path);
}

static int run_until_done(slurm_job *self, bool (*has_result)(pb_step *step))
{
    for (int tries = 1;; tries++) {
        PB_TRY(run_once(self));
        if (interruption || (self->exit_code <= 0 && has_result(self->step)))
            return 0;
        if (self->exit_code >= 0 || tries == MOST_TRIES ||
            is_among(self->state, "CANCELLED TIMEOUT DEADLINE OUT_OF_MEMORY"))
            return explain(self);
        pb_warn("job %s was lost on %s (%s), so the step runs again", self->id,
                self->node ?: "its node", self->state ?: "unknown");
    }
}

int pb_slurm_run(pb_step *step, bool (*has_result)(pb_step *step))
{
    const pb_build *build = step->build;
    PB_AUTO(pb_steps) dependencies = pb_step_dependencies(step);
    PB_EACH (lower, dependencies)
        if ((*lower)->ships && !(*lower)->is_published)
            return pb_fail("no node can build it, since %s could not be published", (*lower)->name);
    const char *name = pb_build_text(build, "%s-%.12s", step->name, pb_digest_hex(&step->key));
    step->log_path = pb_build_text(build, "%s/%s.log", build->store.logs, name);
    PB_AUTO_CLOSE int log = pb_file_open(step->log_path, O_WRONLY | O_CREAT | O_TRUNC);
    PB_TRY(log);
    slurm_job self = {step, pb_build_text(build, "primusbuild-%s", name), .log = log};
    running_jobs++;
    int result = interruption ? -1 : run_until_done(&self, has_result);
    PB_AUTO(pb_buffer) unused = {0};
    if (interruption &&
        call(PB_ARGV("scancel", "--me", "--name", self.name), (pb_command){0}, &unused) < 0)
        pb_warn("%s", pb_error_message());
    running_jobs--;
    while (interruption)
        running_jobs ? (void)pause() : (void)raise(interruption);
    return result;
}
