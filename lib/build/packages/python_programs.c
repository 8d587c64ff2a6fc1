#include "build/packages/python_programs.h"

#include "core/process.h"
#include "source/url.h"

#define PROGRAMS "python"

/* Returns NULL, with no error, if the program has died before its answer. */
static json_t *find_answer(const pb_buffer *output)
{
    const char *last = NULL;
    for (const char *at = pb_buffer_text(output); (at = strstr(at, "\n! {")); at++)
        last = at;
    return last ? json_loads(last + strlen("\n! "), JSON_DISABLE_EOF_CHECK, NULL) : NULL;
}

static int check_error(const pb_build *build, const pb_runner *runner, const json_t *answer)
{
    const char *error = pb_json_text(answer, "error");
    if (!error)
        return 0;
    const json_t *at = json_object_get(answer, "at");
    const char *file = json_string_value(json_array_get(at, 0));
    int cause = (int)strcspn(error, "\n");
    pb_position place = {pb_build_text(build, "%s", file ?: ""),
                         (int)json_integer_value(json_array_get(at, 1)), 1};
    (void)(file ? pb_fail_at(place, "%.*s", cause, error) : pb_fail("%.*s", cause, error));
    if (runner && json_is_true(json_object_get(answer, "show_log")))
        (void)pb_runner_hint_log(runner);
    return error[cause] ? pb_hint("%s", error + cause + 1) : -1;
}

json_t *pb_python_program_on_host(const pb_build *build, const char *name, const pb_strings *words)
{
    PB_AUTO(pb_strings) argv = pb_split("python3 -B -E -S", " ");
    pb_strings_addf(&argv, "%s/" PROGRAMS "/%s", build->options->data_dir, name);
    pb_strings_extend(&argv, (const char *const *)words->items);
    PB_AUTO(pb_buffer) output = {0};
    int status = pb_process_run(&(pb_command){(const char *const *)argv.items, .output = &output});
    PB_AUTO_JSON json_t *answer = status == 0 ? find_answer(&output) : NULL;
    if (answer)
        return check_error(build, NULL, answer) < 0 ? NULL : PB_STEAL(answer);
    PB_AUTO_FREE char *said = pb_url_redact_words(pb_buffer_text(&output));
    (void)pb_fail("pip_requirements needs Python 3.11 or later as this host's python3");
    if (*said)
        (void)pb_hint("%s", pb_trim(said));
    return NULL;
}

/* The JSON answer is removed from the log, where it would push the real error out of view. */
static int cut_answer_from_log(const pb_runner *runner, const pb_buffer *output)
{
    const char *start = memrchr(output->data, '\n', output->size - 1);
    off_t size = lseek(runner->log, 0, SEEK_END) - (output->data + output->size - start);
    return ftruncate(runner->log, size) < 0 ? pb_fail_errno("cannot write %s", runner->log_path)
                                            : 0;
}

static json_t *run_in_sandbox(pb_runner *runner, const char *inputs, const char *name,
                              const json_t *task, bool has_site)
{
    PB_AUTO_FREE char *text = pb_json_compact(task);
    PB_AUTO_FREE char *program = pb_format(PB_INSIDE "/" PROGRAMS "/%s", name);
    if (pb_file_put(inputs, "task.json", text) < 0)
        return NULL;
    PB_AUTO(pb_buffer) output = {0};
    runner->capture = &output;
    const char *file = PB_INSIDE "/" PB_PYTHON_INPUTS "/task.json";
    const char *const *argv = has_site ? PB_ARGV("python3", program, file)
                                       : PB_ARGV("python3", "-S", "-X", "utf8", program, file);
    int status = pb_runner_has_program(runner, "python3") ? pb_runner_try(runner, argv) : 1;
    runner->capture = NULL;
    PB_AUTO_JSON json_t *answer = status == 0 ? find_answer(&output) : NULL;
    if (!answer) {
        if (status >= 0 && pb_runner_has_module(runner, "pip") == 0)
            (void)pb_fail(
                "there is no python3 with pip below this step; add python3-pip under apt");
        else if (status >= 0)
            (void)pb_runner_failure(runner, "the image's python3", status);
        return NULL;
    }
    return (cut_answer_from_log(runner, &output)
                ?: check_error(runner->step->build, runner, answer))
               ? NULL
               : PB_STEAL(answer);
}

json_t *pb_python_program_in_sandbox(pb_runner *runner, const char *inputs, const char *name,
                                     const json_t *task)
{
    return run_in_sandbox(runner, inputs, name, task, true);
}

json_t *pb_python_program_without_site(pb_runner *runner, const char *inputs, const char *name,
                                       const json_t *task)
{
    return run_in_sandbox(runner, inputs, name, task, false);
}

int pb_python_programs_mount(pb_runner *runner, char **inputs)
{
    PB_AUTO_FREE char *programs = pb_path_join(runner->step->build->options->data_dir, PROGRAMS);
    PB_AUTO_FREE char *absolute = pb_path_absolute(programs);
    *inputs = pb_path_join(runner->sandbox.scratch.path, PB_PYTHON_INPUTS);
    PB_TRY(pb_make_directories(*inputs));
    PB_TRY(pb_sandbox_share(&runner->sandbox, &(pb_share){PROGRAMS, absolute, PB_SHARE_READ_ONLY}));
    return pb_sandbox_share(&runner->sandbox,
                            &(pb_share){PB_PYTHON_INPUTS, *inputs, PB_SHARE_READ_ONLY});
}

static int mount_file(pb_runner *runner, const char *name, const char *path)
{
    PB_AUTO_FREE char *inside = pb_path_join("uv", name);
    PB_AUTO_FREE char *absolute = pb_path_absolute(path);
    return pb_sandbox_share(&runner->sandbox, &(pb_share){inside, absolute, PB_SHARE_READ_ONLY});
}

/* uv runs inside the image, since it builds source distributions and must see the image's Python. A
 * dynamically linked uv also gets the host's loader and libraries. */
int pb_python_mount_uv(pb_runner *runner, pb_strings *command)
{
    PB_AUTO_FREE char *uv = pb_find_program("uv", "");
    if (!uv)
        return 0;
    char start[2] = "";
    PB_AUTO_CLOSE int fd = pb_file_open(uv, O_RDONLY);
    if (read(fd, start, sizeof start) == sizeof start && memcmp(start, "#!", 2) == 0)
        return pb_fail("%s is a script, such as pyenv's shim, and cannot run inside the image", uv),
               pb_hint("put the folder of the real uv first on the PATH");
    PB_AUTO(pb_buffer) libraries = {0};
    PB_TRY(pb_process_run(&(pb_command){PB_ARGV("ldd", uv), .output = &libraries}));
    PB_AUTO(pb_strings) lines = pb_split(pb_buffer_text(&libraries), "\n");
    PB_EACH (line, lines) {
        PB_AUTO(pb_strings) words = pb_split(*line, " \t");
        bool is_loader = words.count == 2 && *words.items[0] == '/';
        if (is_loader)
            pb_strings_extend(command,
                              PB_ARGV(PB_INSIDE "/uv/loader", "--library-path", PB_INSIDE "/uv"));
        if (is_loader || (words.count == 4 && *words.items[2] == '/'))
            PB_TRY(mount_file(runner, is_loader ? "loader" : words.items[0],
                              words.items[is_loader ? 0 : 2]));
    }
    pb_strings_add(command, PB_INSIDE "/uv/uv");
    return mount_file(runner, "uv", uv);
}
