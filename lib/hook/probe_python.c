/* python.* and deep_ep.*: what the job's interpreter can import. For python.*, it is asked only for
 * its search path. */
#include "core/path.h"
#include "core/sysroot.h"
#include "hook/facts.h"
#include "hook/job.h"
#include "hook/watchdog.h"

#include <ctype.h>
#include <fnmatch.h>

#define PATH_LINE "primusbuild path: "
#define FAULT_LINE "primusbuild fault: "

typedef struct {
    pb_strings folders;
    char *last_line, *fault;
} python_output;

static void python_output_release(python_output *self)
{
    pb_strings_release(&self->folders);
    free(self->last_line);
    free(self->fault);
}

static int read_line(char *line, size_t size, void *context)
{
    python_output *self = context;
    if (pb_after(line, PATH_LINE "/"))
        pb_strings_add(&self->folders, line + strlen(PATH_LINE));
    if (pb_after(line, FAULT_LINE) && !self->fault)
        self->fault = pb_copy(line + strlen(FAULT_LINE));
    free(self->last_line);
    self->last_line = pb_copy(line);
    return 0;
}

/* The first folder to have a name is the one that counts. */
static void set_if_unknown(json_t *facts, const char *family, const char *name, size_t length,
                           const char *value)
{
    PB_AUTO_FREE char *key = pb_format("%s.%.*s", family, (int)length, name);
    for (char *c = key + strlen(family) + 1; *c; c++)
        *c = isalnum((unsigned char)*c) ? (char)tolower(*c) : '_';
    if (!json_object_get(facts, key))
        pb_fact_set(facts, key, "%s", value);
}

/* NAME-VERSION.dist-info, NAME-VERSION-py3.12.egg-info, or NAME.egg-info with the version inside.
 */
static void add_distribution(json_t *facts, const char *folder, const char *entry)
{
    PB_AUTO_FREE char *stem = pb_copy_n(entry, strrchr(entry, '.') - entry);
    const char *dash = strchr(stem, '-');
    while (dash && !isdigit((unsigned char)dash[1]))
        dash = strchr(dash + 1, '-');
    PB_AUTO_FREE char *about = dash ? NULL : pb_sys_read(folder, "%s/PKG-INFO", entry);
    const char *start = dash ? dash + 1 : pb_sys_field(about, "Version:") ?: "";
    PB_AUTO_FREE char *version = pb_copy_n(start, strcspn(start, "-\r\n"));
    size_t length = dash ? (size_t)(dash - stem) : strlen(stem);
    set_if_unknown(facts, "version", stem, length, version);
    set_if_unknown(facts, "has", stem, length, folder);
}

static void add_folder(json_t *facts, const char *folder)
{
    PB_AUTO(pb_strings) entries = pb_sys_list(folder, ".");
    PB_EACH (entry, entries) {
        if (fnmatch("*.@(dist|egg)-info", *entry, FNM_EXTMATCH) == 0)
            add_distribution(facts, folder, *entry);
        /* A removed package may leave its folder behind. */
        else if (pb_ends_with(*entry, ".py") || pb_ends_with(*entry, ".so") ||
                 (!strchr(*entry, '.') && pb_sys_has(folder, "%s/__init__.py", *entry)))
            set_if_unknown(facts, "has", *entry, strcspn(*entry, "."), folder);
    }
}

/* Python searches the script's folder first, or the current folder for -c and -m. */
static const char *folder_of_script(pb_node *node, size_t at)
{
    bool is_file = at < node->job.count && pb_ends_with(node->job.items[at], ".py");
    return is_file ? pb_pool_own(node->pool, pb_path_parent(node->job.items[at])) : ".";
}

/* Runs `code` as the job's interpreter would run its script, whose folder is the one argument.
 * Returns the exit status, or -1. */
static int run_python(pb_node *node, const char *python, const char *code, python_output *output)
{
    pb_job_command job = pb_job_command_parse(node);
    PB_AUTO(pb_strings) env = {0};
    PB_AUTO(pb_strings) argv = {0};
    for (size_t i = 1; i < job.program; i++)
        if (strchr(node->job.items[i], '=') && *node->job.items[i] != '-')
            pb_strings_add(&env, node->job.items[i]);
    pb_strings_add(&argv, python);
    /* These flags change the search path. */
    for (size_t i = job.program + 1;
         job.python && i < node->job.count &&
         fnmatch("-+([IEsSuBO])", node->job.items[i], FNM_EXTMATCH) == 0;
         i++)
        pb_strings_add(&argv, node->job.items[i]);
    const char *folder =
        job.python ? folder_of_script(node, job.script ?: job.program + argv.count) : NULL;
    if (folder)
        pb_strings_add(&output->folders, folder);
    pb_strings_extend(&argv, PB_ARGV("-c", code, folder));
    return pb_child_run(
        &(pb_child){(const char *const *)argv.items, &env, NULL, read_line, output});
}

static int gather(pb_node *node, json_t *facts)
{
    const char *python;
    PB_TRY(pb_fact(node, "job.python", &python));
    if (!*python)
        return 0;
    PB_AUTO(python_output) output = {0};
    int status = run_python(node, python,
                            "import sys\nfor p in sys.path: print('" PATH_LINE "' + p)", &output);
    PB_TRY(status);
    if (status)
        return pb_fail("the job's interpreter, %s, does not start: %s", python,
                       output.last_line ?: "it says nothing");
    PB_EACH (folder, output.folders)
        add_folder(facts, *folder);
    return 0;
}

const pb_probe pb_python_probe = {"python", "has. version.", "@(PATH|*PYTHON*|HOME)", gather};

/* Only an import shows that PyTorch and deep_ep's native library load, so this probe imports
 * them. */
static int try_deep_ep(pb_node *node, json_t *facts)
{
    static const char code[] = "import sys\n"
                               "sys.path[:] = sys.argv[1:] + [p for p in sys.path if p]\n"
                               "try:\n"
                               "    from deep_ep import Buffer\n"
                               "except BaseException as error:\n"
                               "    print('" FAULT_LINE "' + type(error).__name__ + ':',\n"
                               "          *str(error).split(), flush=True)\n"
                               "    sys.exit(1)\n";
    const char *python, *folder;
    PB_TRY(pb_fact(node, "job.python", &python));
    PB_TRY(pb_fact(node, "python.has.deep_ep", &folder));
    if (!*folder)
        return pb_fact_set(facts, "fault", "deep_ep is not installed"), 0;
    PB_AUTO(python_output) output = {0};
    int status = run_python(node, python, code, &output);
    PB_TRY(status);
    if (status && output.fault)
        pb_fact_set(facts, "fault", "%s", output.fault);
    else if (status)
        pb_fact_set(facts, "fault", "the import ends the interpreter with status %d", status);
    return 0;
}

const pb_probe pb_deep_ep_probe = {"deep_ep", "fault", "@(*PATH|*PYTHON*|HOME)", try_deep_ep};
