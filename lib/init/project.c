/* Finds the builds in a tree, and decides which of them the recipe gets. */
#include "init/project.h"

#include "core/process.h"
#include "core/tree.h"
#include "init/detection.h"

enum { DEEPEST_BUILD_NAMED = 4 };

static void release_subproject(pb_subproject *subproject)
{
    free(subproject->subdir);
    json_decref(subproject->python);
    pb_strings_release(&subproject->tools);
    pb_strings_release(&subproject->libraries);
    pb_strings_release(&subproject->options);
    pb_strings_release(&subproject->gpu_options);
    *subproject = (pb_subproject){0};
}

void pb_project_release(pb_project *self)
{
    PB_EACH (subproject, self->subprojects)
        release_subproject(subproject);
    free(self->subprojects.items);
    pb_strings_release(&self->notes);
}

bool pb_subproject_is(const pb_subproject *subproject, const char *system)
{
    return strcmp(subproject->system, system) == 0;
}

bool pb_subproject_flag(const pb_subproject *subproject, const char *key)
{
    return json_is_true(json_object_get(subproject->python, key));
}

pb_strings pb_subproject_list(const pb_subproject *subproject, const char *key)
{
    return pb_json_to_strings(json_object_get(subproject->python, key));
}

void pb_project_note(pb_project *self, const pb_subproject *subproject, const char *format, ...)
{
    PB_FORMAT_ARGUMENTS(text, format);
    const char *place = subproject ? subproject->subdir : "";
    PB_AUTO_FREE char *note = pb_format("%s%s%s", place, *place ? ": " : "", text);
    /* The note quotes the project's text, and must stay one line of a YAML comment. */
    for (char *c = note; *c; c++)
        *c = *c < ' ' || *c > '~' ? '?' : *c;
    if (!pb_strings_has(&self->notes, note))
        pb_strings_add(&self->notes, note);
}

static bool file_mentions(const char *dir, const char *name, const char *text)
{
    PB_AUTO_FREE char *path = pb_path_join(dir, name);
    PB_AUTO(pb_buffer) content = {0};
    return pb_file_read(path, 16 << 20, &content) == 0 && strstr(content.data, text);
}

/* The order matters, because many C projects have a pyproject.toml only for their linters. */
static const char *system_in(const char *dir)
{
    static const char *const signs[][3] = {{"python", "setup.py", ""},
                                           {"python", "pyproject.toml", "[build-system]"},
                                           {"cmake", "CMakeLists.txt", ""},
                                           {"autotools", "configure.ac", ""},
                                           {"meson", "meson.build", "project("},
                                           {"autotools", "configure", ""},
                                           {"autotools", "configure.in", ""},
                                           {"python", "pyproject.toml", "[project]"},
                                           {"python", "pyproject.toml", "[tool.poetry"},
                                           {"make", "Makefile", ""},
                                           {"make", "GNUmakefile", ""},
                                           {"make", "makefile", ""}};
    for (size_t i = 0; i < PB_COUNT(signs); i++)
        if (file_mentions(dir, signs[i][1], signs[i][2]))
            return signs[i][0];
    return NULL;
}

static int read_python_needs(const pb_project *self, pb_subproject *subproject)
{
    PB_AUTO_FREE char *program = pb_path_join(self->data_dir, "python_needs");
    PB_AUTO(pb_buffer) output = {0};
    PB_AUTO(pb_buffer) errors = {0};
    const char *const *argv = PB_ARGV("python3", "-IB", program, self->dir, subproject->subdir,
                                      self->is_git_source ? "git" : NULL);
    int status = pb_process_run(&(pb_command){argv, .output = &output, .errors = &errors});
    if (status < 0 || strstr(pb_buffer_text(&errors), "tomllib'"))
        return pb_fail("reading its Python requirements takes python3 3.11 on this host");
    if (status)
        return pb_fail("cannot read the Python requirements of %s: %s",
                       *subproject->subdir ? subproject->subdir : "the project",
                       pb_trim(errors.data));
    if (!(subproject->python = pb_json_parse(&output, program)))
        return -1;
    if (pb_subproject_flag(subproject, "is_application"))
        subproject->system = "none";
    return 0;
}

typedef struct {
    const pb_project *project;
    pb_strings near, deep; /* folders with a build: one level down, and Python's below that */
} search;

static void search_release(search *self)
{
    pb_strings_release(&self->near);
    pb_strings_release(&self->deep);
}

static int find_builds(const pb_entry *entry, void *context)
{
    search *self = context;
    if (!S_ISDIR(entry->status.st_mode))
        return 0;
    PB_AUTO(pb_strings) levels = pb_split(entry->path, "/");
    if (levels.count > DEEPEST_BUILD_NAMED || pb_is_auxiliary_folder(entry->name) ||
        pb_is_vendor_folder(entry->name))
        return PB_WALK_SKIP;
    PB_AUTO_FREE char *dir = pb_path_join(self->project->dir, entry->path);
    if (levels.count == 1 && system_in(dir))
        pb_strings_add(&self->near, entry->path);
    else if (file_mentions(dir, "setup.py", "Extension"))
        pb_strings_add(&self->deep, entry->path);
    return 0;
}

/* `apart` lists the subfolders that belong to other builds. */
static int add_subproject(pb_project *self, const char *subdir, const char *system,
                          const pb_strings *apart)
{
    PB_PUSH(self->subprojects, (pb_subproject){pb_copy(subdir), system});
    pb_subproject *subproject = &self->subprojects.items[self->subprojects.count - 1];
    if (pb_equal(system, "python"))
        PB_TRY(read_python_needs(self, subproject));
    PB_AUTO(pb_strings) notes = pb_subproject_list(subproject, "notes");
    PB_EACH (note, notes)
        pb_project_note(self, subproject, "%s", *note);
    return pb_subproject_detect(self, subproject, apart);
}

/* Whether the build at the top compiles the folder's sources itself, as far as its text shows. */
static bool top_reaches_into(const pb_project *self, const char *folder)
{
    PB_AUTO_FREE char *path = pb_format("%s/", folder);
    PB_AUTO_FREE char *added = pb_format("(%s", folder);
    return (file_mentions(self->dir, "setup.py", "Extension") &&
            file_mentions(self->dir, "setup.py", path)) ||
           file_mentions(self->dir, "CMakeLists.txt", added) ||
           file_mentions(self->dir, "CMakeLists.txt", path);
}

static bool is_extension(const pb_project *self, const char *folder)
{
    PB_AUTO_FREE char *dir = pb_path_join(self->dir, folder);
    return file_mentions(dir, "setup.py", "Extension") ||
           file_mentions(dir, "setup.py", "ext_modules") ||
           file_mentions(dir, "pyproject.toml", "scikit_build_core") ||
           file_mentions(dir, "pyproject.toml", "mesonpy");
}

static bool lists_requirements(const char *dir)
{
    return file_mentions(dir, "requirements.txt", "") || file_mentions(dir, "pylock.toml", "") ||
           file_mentions(dir, "Pipfile.lock", "");
}

/* A Makefile with nothing to compile holds chores, such as running the linters. */
static int add_top(pb_project *self, const pb_strings *apart, bool has_builds_below)
{
    const char *system = system_in(self->dir);
    if (system)
        PB_TRY(add_subproject(self, "", system, apart));
    if ((pb_equal(system, "cmake") && file_mentions(self->dir, "configure.ac", "")) ||
        ((pb_equal(system, "cmake") || pb_equal(system, "autotools")) &&
         file_mentions(self->dir, "meson.build", "")))
        pb_project_note(self, NULL, "it has several build systems, and the recipe takes %s",
                        system);
    pb_subproject *top = self->subprojects.items;
    bool is_python = lists_requirements(self->dir);
    if (pb_equal(system, "make") && !top->has_c &&
        (is_python || (has_builds_below && !top->installs))) {
        pb_project_note(self, NULL, "the Makefile seems to compile nothing, and is not run");
        release_subproject(&self->subprojects.items[--self->subprojects.count]);
    }
    return is_python && !self->subprojects.count ? add_subproject(self, "", "python", apart) : 0;
}

int pb_project_scan(pb_project *self)
{
    PB_AUTO(search) found = {self};
    PB_TRY(pb_tree_walk(self->dir, find_builds, NULL, &found));
    PB_AUTO(pb_strings) extensions = {0};
    PB_EACH (folder, found.near)
        if (is_extension(self, *folder) && !top_reaches_into(self, *folder))
            pb_strings_add(&extensions, *folder);
    PB_AUTO(pb_strings) apart = {0};
    pb_strings_extend(&apart, (const char *const *)extensions.items);
    PB_EACH (folder, found.deep)
        if (!top_reaches_into(self, *folder))
            pb_strings_add(&apart, *folder);
    PB_TRY(add_top(self, &apart, found.near.count));
    /* A project in C builds its subfolders itself, except for those in Python. */
    bool top_compiles = self->subprojects.count && self->subprojects.items->has_c;
    PB_EACH (folder, found.near) {
        PB_AUTO_FREE char *dir = pb_path_join(self->dir, *folder);
        const char *system = system_in(dir);
        if (pb_strings_has(&extensions, *folder) || (!self->subprojects.count && !extensions.count))
            PB_TRY(add_subproject(self, *folder, system, &apart));
        else if (!top_compiles || pb_equal(system, "python"))
            pb_strings_add(&found.deep, *folder);
    }
    PB_EACH (folder, found.deep)
        pb_project_note(self, NULL,
                        "%s has a build of its own, which is left out; to get it, add a component "
                        "with that subdir",
                        *folder);
    if (self->subprojects.count)
        return 0;
    (void)pb_fail("it has no setup.py, pyproject.toml, requirements.txt, CMakeLists.txt, "
                  "meson.build, configure or Makefile; write a recipe with its commands under run");
    return found.deep.count ? pb_hint("or give init the folder %s", *found.deep.items) : -1;
}
