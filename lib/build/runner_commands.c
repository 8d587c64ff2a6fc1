/* Runs a runner's commands, and logs their output with secrets masked. */
#include "build/runner.h"

#include "build/log_excerpt.h"
#include "build/secrets.h"
#include "core/progress.h"
#include "source/url.h"

enum { TAIL_LINES = 25, LONGEST_SHOWN_LINE = 16 << 10, LONGEST_LOGIN = 8 << 10 };

int pb_runner_log(pb_runner *runner, const char *text)
{
    return pb_write_all(runner->log, text, strlen(text), runner->log_path);
}

typedef struct {
    pb_runner *runner;
    pb_buffer unwritten;
    pb_buffer unshown; /* the start of a line, already masked */
} command_output;

static void show_lines(command_output *output, const pb_buffer *more)
{
    pb_buffer *text = &output->unshown;
    pb_buffer_add(text, pb_buffer_text(more), more->size);
    const char *end = text->size ? memrchr(text->data, '\n', text->size) : NULL;
    size_t whole = text->size > LONGEST_SHOWN_LINE ? text->size
                   : end                           ? (size_t)(end + 1 - text->data)
                                                   : 0;
    if (!whole)
        return;
    pb_note_output(text->data, whole);
    memmove(text->data, text->data + whole, text->size - whole + 1);
    text->size -= whole;
}

/* Mirrors, indexes and proxies may have a password in their URL, which tools then print. */
static int write_output(command_output *output, size_t size)
{
    pb_runner *runner = output->runner;
    PB_AUTO(pb_buffer) all = output->unwritten;
    PB_AUTO(pb_buffer) public = {0};
    output->unwritten = (pb_buffer){0};
    pb_buffer_add(&output->unwritten, pb_buffer_text(&all) + size, all.size - size);
    pb_url_redact_into(&public, pb_buffer_text(&all), size);
    pb_secrets_mask(runner, &public);
    if (runner->step->build->options->only_step) /* a worker's driver reads this */
        fwrite(pb_buffer_text(&public), 1, public.size, stderr);
    else if (runner->step->build->options->dockerfile.shows_output)
        show_lines(output, &public);
    pb_progress_detail(public.data, public.size);
    if (runner->capture)
        pb_buffer_add(runner->capture, public.data, public.size);
    return pb_write_all(runner->log, public.data, public.size, runner->log_path);
}

/* An unfinished last word is held back, since it may be the start of a URL with a password. */
static int receive_output(void *context, const char *data, size_t size)
{
    command_output *output = context;
    pb_buffer *text = &output->unwritten;
    pb_buffer_add(text, data, size);
    size_t whole = text->size;
    while (whole && (unsigned char)text->data[whole - 1] > ' ')
        whole--;
    size_t cut = text->size - whole > LONGEST_LOGIN ? text->size : whole;
    return write_output(output, pb_secrets_safe_cut(output->runner, text, cut));
}

int pb_runner_try(pb_runner *runner, const char *const *argv)
{
    command_output output = {runner};
    int status = pb_sandbox_run(
        &runner->sandbox,
        &(pb_sandbox_command){argv, &runner->env, runner->dir, runner->network, runner->account,
                              .output = receive_output, .context = &output, runner->watch,
                              runner->watch_context, runner->discard_changes, runner->volumes,
                              runner->hosts});
    runner->last_status = status;
    int written = write_output(&output, output.unwritten.size);
    pb_note_output(output.unshown.data, output.unshown.size);
    pb_buffer_release(&output.unwritten);
    pb_buffer_release(&output.unshown);
    return written < 0 ? -1 : status;
}

int pb_runner_failure(const pb_runner *runner, const char *what, int status)
{
    (void)pb_fail("%s failed with exit status %d", what, status);
    return pb_runner_hint_log(runner);
}

int pb_runner_hint_log(const pb_runner *runner)
{
    PB_AUTO(pb_strings) lines = pb_log_excerpt(runner->log_path, TAIL_LINES);
    PB_EACH (line, lines)
        (void)pb_hint("| %s", *line);
    return pb_hint("the whole log: %s", runner->log_path);
}

int pb_runner_run(pb_runner *runner, const char *what, const char *const *argv)
{
    int status = pb_runner_try(runner, argv);
    return status > 0 ? pb_runner_failure(runner, what, status) : status;
}
