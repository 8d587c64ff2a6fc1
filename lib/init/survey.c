#include "init/survey.h"

#include "core/json.h"
#include "core/process.h"
#include "core/progress.h"
#include "core/tree.h"

#include <fnmatch.h>
#include <regex.h>

enum { LARGEST_FILE_READ = 1 << 20 };

void pb_survey_release(pb_survey *self)
{
    free(self->subdir);
    pb_strings_release(&self->libraries);
    pb_strings_release(&self->python_build);
    pb_strings_release(&self->python_run);
}

static bool is_like(const char *name, const char *pattern)
{
    return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

static bool file_mentions(const char *dir, const char *name, const char *text)
{
    PB_AUTO_FREE char *path = pb_path_join(dir, name);
    PB_AUTO(pb_buffer) content = {0};
    return pb_file_read(path, 16 << 20, &content) == 0 && strstr(content.data, text);
}

/* Many a C project has a pyproject.toml that only sets up its linters. */
static const char *system_in(const char *dir)
{
    static const char *const signs[][3] = {
        {"python", "setup.py", ""},      {"python", "pyproject.toml", "[build-system]"},
        {"cmake", "CMakeLists.txt", ""}, {"autotools", "configure.ac", ""},
        {"autotools", "configure", ""},  {"python", "pyproject.toml", "[project]"},
        {"make", "Makefile", ""},        {"make", "GNUmakefile", ""},
        {"make", "makefile", ""}};
    for (size_t i = 0; i < PB_COUNT(signs); i++)
        if (file_mentions(dir, signs[i][1], signs[i][2]))
            return signs[i][0];
    return NULL;
}

static int find_system(pb_survey *self, const char *dir)
{
    if ((self->system = system_in(dir)))
        return 0;
    PB_AUTO_CLOSE int fd = pb_file_open(dir, O_RDONLY | O_DIRECTORY);
    PB_AUTO(pb_strings) names = {0};
    PB_TRY(pb_directory_list(fd, dir, &names));
    PB_EACH (name, names) {
        PB_AUTO_FREE char *path = pb_path_join(dir, *name);
        const char *system =
            is_like(*name, "@(doc|docs|test|tests|examples)") ? NULL : system_in(path);
        if (system && self->system)
            pb_warn("%s has a build too; the recipe takes %s, as its subdir says", *name,
                    self->subdir);
        else if (system)
            self->system = system, self->subdir = pb_copy(*name);
    }
    return self->system
               ? 0
               : pb_fail("it has no setup.py, pyproject.toml, CMakeLists.txt, configure or "
                         "Makefile; write a recipe with its commands under run");
}

static void read_source(pb_survey *self, const char *text)
{
    static const char *const headers[][2] = {
        {"<omp.h>", "libgomp1"},      {"#pragma omp", "libgomp1"},
        {"<zlib.h>", "zlib1g-dev"},   {"<numa.h>", "libnuma-dev"},
        {"<openssl/", "libssl-dev"},  {"<infiniband/verbs.h>", "libibverbs-dev"},
        {"<mpi.h>", "libopenmpi-dev"}};
    for (size_t i = 0; i < PB_COUNT(headers); i++)
        if (strstr(text, headers[i][0]) && !pb_strings_has(&self->libraries, headers[i][1]))
            pb_strings_add(&self->libraries, headers[i][1]);
    self->has_hip |= strstr(text, "hip/hip_runtime") != NULL;
}

static bool has_install_rule(const char *text)
{
    regex_t rule;
    regcomp(&rule, "^([^#:=\t]* )?install( [^:=]*)?:|^[ \t]*install *\\(",
            REG_EXTENDED | REG_ICASE | REG_NEWLINE | REG_NOSUB);
    bool found = regexec(&rule, text, 0, NULL, 0) == 0;
    regfree(&rule);
    return found;
}

static int survey_entry(const pb_entry *entry, void *context)
{
    pb_survey *self = context;
    if (S_ISDIR(entry->status.st_mode))
        return is_like(entry->name, "@(.*|build|venv|test|tests|examples|docs|*.oci)")
                   ? PB_WALK_SKIP
                   : 0;
    bool is_source = is_like(entry->name, "*.@(c|cc|cpp|cxx|cu|hip|pyx)");
    bool is_rules =
        is_like(entry->name, "@(?(GNU)[Mm]akefile|*.mk|CMakeLists.txt|*.cmake|configure.ac)");
    self->has_c |= is_source;
    self->has_cuda |= pb_ends_with(entry->name, ".cu");
    self->has_hip |= pb_ends_with(entry->name, ".hip");
    self->has_configure |= pb_equal(entry->path, "configure");
    if (!S_ISREG(entry->status.st_mode) ||
        !(is_source || is_rules || is_like(entry->name, "*.@(h|hpp|cuh)")))
        return 0;
    PB_AUTO(pb_buffer) text = {0};
    pb_entry_read(entry, LARGEST_FILE_READ, &text);
    const char *content = pb_buffer_text(&text);
    read_source(self, content);
    if (is_rules) {
        self->installs |= has_install_rule(content);
        self->links_cudart |= strstr(content, "cudart") != NULL;
        self->uses_pkg_config |= strstr(content, "pkg-config") || strstr(content, "PkgConfig") ||
                                 strstr(content, "PKG_CHECK");
    }
    return 0;
}

static int read_python_needs(pb_survey *self, const char *dir, const char *data_dir)
{
    PB_AUTO_FREE char *script = pb_path_join(data_dir, "python_needs.py");
    PB_AUTO(pb_buffer) output = {0};
    PB_AUTO(pb_buffer) errors = {0};
    int status = pb_process_run(
        &(pb_command){PB_ARGV("python3", "-I", script, dir), .output = &output, .errors = &errors});
    if (status != 0)
        return pb_fail(
                   "cannot read its Python requirements, which takes python3 3.11 on this host"),
               pb_hint("%s", pb_buffer_text(&errors));
    PB_AUTO_JSON json_t *needs = pb_json_parse(&output, script);
    self->python_build = pb_json_to_strings(json_object_get(needs, "build"));
    self->python_run = pb_json_to_strings(json_object_get(needs, "run"));
    if (errors.size)
        pb_warn("%s", pb_trim(errors.data));
    return needs ? 0 : -1;
}

int pb_survey_tree(pb_survey *self, const char *dir, const char *data_dir)
{
    PB_TRY(find_system(self, dir));
    PB_AUTO_FREE char *top = pb_path_join(dir, self->subdir ?: "");
    PB_TRY(pb_tree_walk(top, survey_entry, NULL, self));
    return pb_equal(self->system, "python") ? read_python_needs(self, top, data_dir) : 0;
}
