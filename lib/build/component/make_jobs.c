#include "build/component/make_jobs.h"

#include "core/tree.h"

#define TARGET "PRIMUSBUILD_TARGET"
#define HOOK "PRIMUSBUILD_MAKE_HOOK"
/* Makefiles search MAKEFLAGS for option letters, so this flag has as few lowercase letters as it
 * can. */
#define FLAG "--eval=$$(" HOOK ")"

void pb_make_journal_enable(pb_strings *env, const char *journal)
{
    PB_AUTO_FREE char *flags = pb_format("%s " FLAG, pb_env_get(env, "MAKEFLAGS") ?: "");
    pb_env_set(env, "MAKEFLAGS", flags);
    pb_env_set(env, "PRIMUSBUILD_JOURNAL", journal);
    pb_env_set(env, HOOK,
               "$(eval .DELETE_ON_ERROR:)"
               "$(eval PRIMUSBUILD_PATH = $$(if $$(filter /%,$$(firstword $$@)),,$$(CURDIR)/)$$@)"
               "$(eval export " TARGET " = $$(if $$@,$$(file >>$$(PRIMUSBUILD_JOURNAL),"
               "$$(PRIMUSBUILD_PATH))$$(PRIMUSBUILD_PATH)))");
}

void pb_make_journal_disable(pb_strings *env)
{
    if (pb_env_get(env, HOOK))
        pb_env_set(env, HOOK, "");
}

typedef struct {
    pb_buffer pids; /* the pids, to tell whether any came or went */
    pb_strings *targets;
    bool unsure;
} process_scan;

static char *read_proc(pid_t pid, const char *name, size_t *size)
{
    PB_AUTO_FREE char *path = pb_format("/proc/%d/%s", pid, name);
    pb_buffer text = {0};
    int result = pb_file_read(path, 16 << 20, &text);
    *size = text.size;
    if (result < 0)
        pb_buffer_release(&text);
    return text.data;
}

static const char *variable_in(const char *environment, size_t size, const char *prefix)
{
    for (const char *at = environment; at && at < environment + size; at += strlen(at) + 1)
        if (pb_after(at, prefix))
            return pb_after(at, prefix);
    return NULL;
}

static pb_strings children_of(process_scan *self, pid_t pid)
{
    PB_AUTO_FREE char *dir = pb_format("/proc/%d/task", pid);
    PB_AUTO_CLOSE int fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    PB_AUTO(pb_strings) threads = {0};
    PB_AUTO(pb_buffer) all = {0};
    if (pb_directory_list(fd, dir, &threads) < 0)
        self->unsure = true;
    PB_EACH (thread, threads) {
        PB_AUTO_FREE char *path = pb_format("%s/%s/children", dir, *thread);
        if (pb_file_read(path, 1 << 20, &all) < 0)
            self->unsure = true;
    }
    return pb_split(pb_buffer_text(&all), " ");
}

static void add_open_files(process_scan *self, pid_t pid)
{
    PB_AUTO_FREE char *dir = pb_format("/proc/%d/fd", pid);
    PB_AUTO_CLOSE int fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    PB_AUTO(pb_strings) names = {0};
    pb_directory_list(fd, dir, &names);
    PB_EACH (name, names) {
        struct stat link;
        if (fstatat(fd, *name, &link, AT_SYMLINK_NOFOLLOW) < 0 || !(link.st_mode & S_IWUSR))
            continue;
        PB_AUTO_FREE char *path = pb_entry_target(&(pb_entry){fd, *name, *name});
        if (path && *path == '/' && !pb_strings_has(self->targets, path))
            pb_strings_add(self->targets, path);
    }
}

/* If the parent is a make, `of_make` is the target that the parent itself was started for. */
static void visit(process_scan *self, pid_t pid, const char *of_make)
{
    size_t size;
    PB_AUTO_FREE char *status = read_proc(pid, "stat", &size);
    PB_AUTO_FREE char *environment = read_proc(pid, "environ", &size);
    const char *target = variable_in(environment, size, TARGET "=") ?: "";
    const char *name = status ? strchr(status, '(') : NULL;
    bool is_make = name && (pb_after(name, "(make) ") || pb_after(name, "(gmake) "));
    pb_buffer_printf(&self->pids, "%d ", pid);
    /* A child of make without its own target has ended, or is a $(shell) that blocks make. */
    if (!name || (of_make && (!*target || pb_equal(target, of_make))) ||
        (is_make && !strstr(name, "make) S")))
        self->unsure = true;
    if (is_make && size && !strstr(variable_in(environment, size, "MAKEFLAGS=") ?: "", HOOK))
        self->unsure = true;
    if (*target && !pb_strings_has(self->targets, target))
        pb_strings_add(self->targets, target);
    add_open_files(self, pid);
    PB_AUTO(pb_strings) children = children_of(self, pid);
    PB_EACH (child, children)
        visit(self, (pid_t)strtol(*child, NULL, 10), is_make ? target : NULL);
}

bool pb_make_jobs_running(pid_t first_process, pb_strings *targets)
{
    process_scan self = {.targets = targets};
    visit(&self, first_process, NULL);
    PB_AUTO_FREE char *before = pb_buffer_take(&self.pids);
    visit(&self, first_process, NULL);
    PB_AUTO_FREE char *after = pb_buffer_take(&self.pids);
    pb_error_clear();
    return !self.unsure && pb_equal(before, after);
}

/* A line is: make[1]: *** [Makefile:3: a.o] Error 1 */
char *pb_make_failed_target(const char *line)
{
    const char *start = strstr(line, ": *** ["), *end = strrchr(line, ']');
    if (!start || end < start)
        return NULL;
    start += strlen(": *** [");
    const char *place = strstr(start, ": ");
    start = place && place < end ? place + strlen(": ") : start;
    return pb_copy_n(start, end - start);
}
