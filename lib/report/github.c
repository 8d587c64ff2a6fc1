#include "report/github.h"

#include "build/context.h"
#include "core/progress.h"
#include "report/blocks.h"

/* GitHub drops a step's whole summary if it is larger. */
enum { SUMMARY_LIMIT = 1 << 20 };

typedef struct {
    char *place, *message;
    pb_position at; /* owns its file */
} kept_error;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static PB_LIST(kept_error) kept;

static bool is_on_github(void)
{
    return pb_equal(getenv("GITHUB_ACTIONS"), "true");
}

static void keep(const char *place, pb_position at, const char *message)
{
    at.file = at.file ? pb_copy(at.file) : NULL;
    pthread_mutex_lock(&mutex);
    PB_PUSH(kept, (kept_error){pb_copy(place), pb_copy(message), at});
    pthread_mutex_unlock(&mutex);
}

void pb_github_watch(void)
{
    if (is_on_github())
        pb_error_watch(keep);
}

static pb_position packages_position(const pb_package_set *set, const char *step)
{
    const pb_packages *list = pb_ends_with(step, ":apt") ? &set->apt : &set->pip;
    return list->count                   ? list->items[0].name.at
           : set->pip_requirements.count ? set->pip_requirements.items[0].at
                                         : (pb_position){0};
}

static pb_position component_position(const pb_component *component, const char *rest)
{
    pb_position at = {0};
    if (pb_equal(rest, ":check") && component->check.count)
        at = component->check.items[0].at;
    else if (pb_equal(rest, ":test") && component->test.run.count)
        at = component->test.run.items[0].at;
    else if (pb_after(rest, ":packages:"))
        at = packages_position(&component->packages, rest);
    else if (pb_after(rest, ":build_packages:"))
        at = packages_position(&component->build_packages, rest);
    return at.file ? at : component->name.at;
}

/* Finds a step's line from its name, which for a Dockerfile's step is FILE:LINE. */
static pb_position step_position(const pb_recipe *recipe, const char *step)
{
    const char *rest = recipe->dockerfile ? pb_after(step, pb_path_name(recipe->dockerfile)) : NULL;
    if (rest && *rest == ':')
        return (pb_position){recipe->dockerfile, (int)strtol(rest + 1, NULL, 10)};
    PB_EACH (component, recipe->components)
        if ((rest = pb_after(step, (*component)->name.text)) && (!*rest || *rest == ':'))
            return component_position(*component, rest);
    if (pb_after(step, "packages:"))
        return packages_position(&recipe->packages, step);
    if (strstr(step, "build_packages:"))
        return packages_position(&recipe->build_packages, step);
    if (pb_equal(step, "files") && recipe->files.count)
        return recipe->files.items[0].from.at;
    return pb_equal(step, "base") ? recipe->base.at : (pb_position){0};
}

static void add_escaped(pb_buffer *line, const char *text, const char *special)
{
    for (const char *c = text; *c; c++)
        pb_buffer_printf(line, strchr(special, *c) ? "%%%02X" : "%c", *c);
}

/* GitHub wants the path from the top of the repository. */
static void add_position(pb_buffer *line, pb_position at)
{
    PB_AUTO_FREE char *file = realpath(at.file, NULL);
    PB_AUTO_FREE char *top = realpath(pb_getenv("GITHUB_WORKSPACE") ?: ".", NULL);
    const char *inside = file && top ? pb_after(file, top) : NULL;
    pb_buffer_printf(line, "file=");
    add_escaped(line, pb_after(inside ?: "", "/") ?: at.file, "%\r\n:,");
    if (at.line)
        pb_buffer_printf(line, ",line=%d", at.line);
    if (at.column)
        pb_buffer_printf(line, ",col=%d", at.column);
    pb_buffer_printf(line, ",");
}

void pb_github_annotate(const pb_build *build)
{
    pthread_mutex_lock(&mutex);
    PB_EACH (error, kept) {
        pb_position at = error->at.file || !build || !build->recipe
                             ? error->at
                             : step_position(build->recipe, error->place);
        PB_AUTO(pb_buffer) line = {0};
        if (at.file)
            add_position(&line, at);
        pb_buffer_printf(&line, "title=");
        add_escaped(&line, error->place, "%\r\n:,");
        pb_buffer_printf(&line, "::");
        add_escaped(&line, error->message, "%\r\n");
        /* GitHub reads both streams, and stdout is reserved for the result. */
        pb_say("::error %s", line.data);
        free(error->place);
        free(error->message);
        free((char *)error->at.file);
    }
    free(PB_STEAL(kept.items));
    kept.count = 0;
    pthread_mutex_unlock(&mutex);
}

const char *pb_github_summary_path(void)
{
    return is_on_github() ? pb_getenv("GITHUB_STEP_SUMMARY") : NULL;
}

static int append_summary(const char *path, const char *title, json_t *blocks)
{
    PB_AUTO_CLOSE int fd = pb_file_open(path, O_WRONLY | O_APPEND | O_CREAT);
    PB_TRY(fd);
    size_t used = lseek(fd, 0, SEEK_END);
    for (const char *note = ""; json_array_size(blocks);
         note = "The rest is too long; see `--report`.\n") {
        PB_AUTO_FREE char *report = pb_report_markdown(title, blocks);
        PB_AUTO_FREE char *text = pb_format("\n%s\n%s", report, note);
        if (used + strlen(text) <= SUMMARY_LIMIT)
            return pb_write_all(fd, text, strlen(text), path);
        json_array_remove(blocks, json_array_size(blocks) - 1);
    }
    return pb_fail("it has reached GitHub's limit of 1 MiB");
}

void pb_github_add_to_summary(const char *title, const json_t *blocks)
{
    PB_AUTO_JSON json_t *own = json_copy((json_t *)blocks);
    if (append_summary(pb_github_summary_path(), title, own) < 0)
        pb_say("report: warning: the CI job's summary lacks this build: %s", pb_error_message());
    pb_error_clear();
}
