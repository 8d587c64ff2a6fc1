#include "hook/job.h"

#include "core/file.h"
#include "hook/facts.h"

#include <fnmatch.h>

const char *pb_node_find_program(pb_node *node, const char *name)
{
    PB_AUTO(pb_strings) folders = pb_split(strchr(name, '/') ? "." : getenv("PATH") ?: "/bin:/usr/bin", ":");
    PB_EACH (folder, folders) {
        const char *path = strchr(name, '/') ? name : pb_node_text(node, "%s/%s", *folder, name);
        if (access(path, X_OK) == 0 && !pb_is_directory(path))
            return pb_node_text(node, "%s", path);
    }
    return NULL;
}

static bool is_python(const char *path)
{
    return fnmatch("python*([0-9.t])", pb_path_name(path), FNM_EXTMATCH) == 0;
}

/* Also reads the sh lines that pip and uv write where a path is too long for "#!". */
static const char *python_of_script(pb_node *node, const char *path)
{
    char start[1024] = "";
    PB_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (read(fd, start, sizeof start - 1) < 0 || !pb_after(start, "#!"))
        return NULL;
    char *line = strstr(start, "\n'''exec' ");
    line = line ? line + strlen("\n'''exec' ") : start + strlen("#!");
    *strchrnul(line, '\n') = '\0';
    PB_AUTO(pb_strings) words = pb_split(line, " \t\r\"'");
    PB_EACH (word, words)
        if (is_python(*word))
            return pb_node_find_program(node, *word);
    return NULL;
}

bool pb_is_option(const char *word, const char *name)
{
    if (!(word = pb_after(word, "--")))
        return false;
    for (; *name && (*word == *name || (*word == '_' && *name == '-')); name++)
        word++;
    return !*name && (!*word || *word == '=');
}

static bool takes_value(const char *option)
{
    for (const char *const *name =
             PB_ARGV("standalone", "module", "no-python", "run-path", "virtual-local-rank");
         *name; name++)
        if (pb_is_option(option, *name))
            return false;
    return pb_after(option, "--") ? option[2] && !strchr(option, '=')
                                  : pb_equal(option, "-r") || pb_equal(option, "-t");
}

/* Skips wrappers such as env and numactl, up to the first word that is a Python program or a
 * shell. */
static size_t find_real_program(pb_node *node)
{
    static const char wrappers[] =
        "@(env|numactl|taskset|timeout|time|nice|stdbuf|nohup|setsid|nsys|rocprof*|primusbuild*)";
    char *const *words = node->job.items;
    if (!node->job.count || fnmatch(wrappers, pb_path_name(words[0]), FNM_EXTMATCH) != 0)
        return 0;
    for (size_t at = 1; at < node->job.count; at++) {
        const char *path = strchr(words[at], '=') ? NULL : pb_node_find_program(node, words[at]);
        if (path && (is_python(path) || python_of_script(node, path) || pb_ends_with(path, "sh")))
            return at;
    }
    return 0;
}

pb_job_command pb_job_command_parse(pb_node *node)
{
    char *const *words = node->job.items;
    size_t count = node->job.count, at = find_real_program(node);
    pb_job_command command = {at};
    if (at >= count)
        return command;
    const char *path = pb_node_find_program(node, words[at]);
    command.python = !path || is_python(path) ? path : python_of_script(node, path);
    if (pb_equal(pb_path_name(words[at]), "torchrun"))
        command.options = at + 1;
    for (size_t i = at + 1; is_python(words[at]) && i + 1 < count && *words[i] == '-'; i++)
        if (pb_equal(words[i], "-m") && pb_equal(words[i + 1], "torch.distributed.run"))
            command.options = i + 2;
    for (at = command.options; at && at < count && *words[at] == '-';)
        at += 1 + takes_value(words[at]);
    command.script = PB_MIN(at, count);
    return command;
}

const char *pb_job_torchrun_option(pb_node *node, const pb_job_command *command, const char *name)
{
    const char *value = NULL;
    for (size_t i = command->options; i < command->script; i++) {
        const char *word = node->job.items[i];
        if (pb_is_option(word, name))
            value = strchr(word, '=')   ? strchr(word, '=') + 1
                    : takes_value(word) ? node->job.items[i + 1]
                                        : "";
    }
    return value;
}

int pb_job_exec(pb_node *node)
{
    pb_strings *job = node->wrapped.count ? &node->wrapped : &node->job;
    pb_strings_extend(job, (const char *const *)node->extra.items);
    fflush(stdout);
    execvp(job->items[0], job->items);
    int exit_code = errno == ENOENT ? 127 : 126;
    (void)pb_fail_errno("on %s: cannot start %s", node->host, job->items[0]);
    pb_error_report();
    return exit_code;
}

/* As in: bash -c "cd /work && exec torchrun train.py". */
static bool shell_starts_torchrun(const pb_node *node, size_t shell)
{
    char *const *words = node->job.items;
    size_t at = shell + 1;
    while (at < node->job.count && fnmatch("-*([a-z])c", words[at], FNM_EXTMATCH) != 0)
        at++;
    if (at + 1 >= node->job.count || !pb_ends_with(words[shell], "sh"))
        return false;
    PB_AUTO(pb_strings) commands = pb_split(words[at + 1], ";&|(\n");
    PB_EACH (command, commands) {
        PB_AUTO(pb_strings) parts = pb_split(*command, " \t");
        size_t i = 0;
        while (i < parts.count && fnmatch("@(exec|env|*=*)", parts.items[i], FNM_EXTMATCH) == 0)
            i++;
        if (i < parts.count &&
            (pb_equal(pb_path_name(parts.items[i]), "torchrun") ||
             (is_python(parts.items[i]) && pb_strings_has(&parts, "torch.distributed.run"))))
            return true;
    }
    return false;
}

static int gather(pb_node *node, json_t *facts)
{
    pb_job_command command = pb_job_command_parse(node);
    if (command.program < node->job.count)
        pb_fact_set(facts, "program", "%s", pb_path_name(node->job.items[command.program]));
    bool is_torchrun = command.options || pb_getenv("TORCHELASTIC_RUN_ID") ||
                       shell_starts_torchrun(node, command.program);
    pb_fact_set(facts, "is_torchrun", "%s", is_torchrun ? "true" : "false");
    pb_fact_set(facts, "is_python", "%s", command.python ? "true" : "false");
    pb_fact_set(facts, "python", "%s", command.python ?: pb_node_find_program(node, pb_getenv("PRIMUSBUILD_PYTHON") ?: "python3") ?: "");
    return 0;
}

const pb_probe pb_job_probe = {"job", "program is_python is_torchrun python",
                               "@(PATH|PRIMUSBUILD_PYTHON)", gather};
