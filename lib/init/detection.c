#include "init/detection.h"

#include "core/tree.h"
#include "init/build_files.h"
#include "init/libraries.h"
#include "init/pattern.h"

enum { LARGEST_FILE_READ = 1 << 20 };

#define SOURCES "*.@(c|cc|cpp|cxx|C|cu|hip|pyx|pyx.in|f|F|[fF]90)"
#define HEADERS "*.@(h|hh|hpp|cuh|pxd)"
#define RULES                                                                                      \
    "@(?(GNU)[Mm]akefile?(.am)|*.mk|CMakeLists.txt|*.cmake|configure.@(ac|in)|meson.build|setup."  \
    "py)"

bool pb_is_auxiliary_folder(const char *name)
{
    return pb_is_like(name, "@(.*|build|dist|?(v)env|node_modules|test?(s)|example?(s)|sample?(s)|"
                            "doc?(s)|bench?(mark?(s))|tutorial?(s)|fuzz*|*.oci)");
}

bool pb_is_vendor_folder(const char *name)
{
    return pb_is_like(name, "@([Tt]hird?([-_])[Pp]arty|3rd?([-_])party|extern?(al?(s))|?(_)vendor*|"
                            "deps|contrib|subprojects)");
}

typedef struct {
    pb_project *project;
    pb_subproject *subproject;
    const pb_strings *apart;
    bool has_cu, has_hip, rules_name_gpus, is_cuda_extension;
    json_t *included;  /* the headers, as keys */
    json_t *own_files; /* their names, as keys */
} reader;

static void reader_release(reader *self)
{
    json_decref(self->included);
    json_decref(self->own_files);
}

static void add_tools_by_name(pb_subproject *subproject, const char *name)
{
    static const char *const tools[][2] = {{"*.@(y|yy|ypp)", "bison"},
                                           {"*.@(l|ll|lpp)", "flex"},
                                           {"*.gperf", "gperf"},
                                           {"*.@(asm|nasm)", "nasm"},
                                           {"*.@(f|F|[fF]90)", "gfortran"}};
    for (size_t i = 0; i < PB_COUNT(tools); i++)
        if (pb_is_like(name, tools[i][0]))
            pb_add_words(&subproject->tools, tools[i][1]);
    if (pb_strings_has(&subproject->tools, "gfortran"))
        pb_add_words(&subproject->libraries, "libgfortran5");
}

static void read_source(reader *self, const char *text)
{
    PB_AUTO(pb_strings)
    headers = pb_find_all(text, "^[ \t]*(#[ \t]*include|cdef extern from)[ \t]*[<\"]([^>\"]+)", 2);
    PB_EACH (header, headers)
        json_object_set_new_nocheck(self->included, *header, json_true());
    if (strstr(text, "#pragma omp"))
        json_object_set_new(self->included, "omp.h", json_true());
    self->has_hip |= strstr(text, "hip/hip_runtime") != NULL;
}

static bool is_vendored(const char *path)
{
    PB_AUTO(pb_strings) folders = pb_split(path, "/");
    bool found = false;
    PB_EACH (folder, folders)
        found |= pb_is_vendor_folder(*folder);
    return found;
}

static int read_entry(const pb_entry *entry, void *context)
{
    reader *self = context;
    pb_subproject *subproject = self->subproject;
    PB_AUTO_FREE char *path =
        pb_format("%s%s%s", subproject->subdir, *subproject->subdir ? "/" : "", entry->path);
    if (S_ISDIR(entry->status.st_mode))
        return pb_is_auxiliary_folder(entry->name) || pb_strings_has(self->apart, path)
                   ? PB_WALK_SKIP
                   : 0;
    json_object_set_new_nocheck(self->own_files, entry->name, json_true());
    bool is_source = pb_is_like(entry->name, SOURCES), is_rules = pb_is_like(entry->name, RULES);
    subproject->has_c |= is_source;
    subproject->has_kernels |= pb_is_like(entry->name, "*.@(cu|hip)");
    if (pb_is_like(entry->path, "subprojects/+([!/]).wrap"))
        pb_project_note(
            self->project, subproject,
            "Meson may download %s; if it does, add that source, with `to` under subprojects",
            entry->path);
    /* Vendored code is skipped, since most of its optional dependencies are never enabled. */
    if (is_vendored(entry->path))
        return 0;
    add_tools_by_name(subproject, entry->name);
    self->has_cu |= pb_ends_with(entry->name, ".cu");
    self->has_hip |= pb_ends_with(entry->name, ".hip");
    if (!S_ISREG(entry->status.st_mode) ||
        !(is_source || is_rules || pb_is_like(entry->name, HEADERS)))
        return 0;
    PB_AUTO(pb_buffer) content = {0};
    pb_entry_read(entry, LARGEST_FILE_READ, &content);
    const char *text = pb_buffer_text(&content);
    if (!is_rules)
        return read_source(self, text), 0;
    self->rules_name_gpus |= pb_mentions(text, "cuda|nvcc|\\.cu\\>|\\<hip|rocm");
    self->is_cuda_extension |= pb_equal(entry->path, "setup.py") && strstr(text, "CUDAExtension(");
    pb_read_build_file(self->project, subproject, entry->path, text);
    return 0;
}

static void check_submodules(pb_project *project)
{
    PB_AUTO_FREE char *file = pb_path_join(project->dir, ".gitmodules");
    PB_AUTO(pb_buffer) text = {0};
    pb_file_read(file, LARGEST_FILE_READ, &text);
    PB_AUTO(pb_strings) paths = pb_find_all(pb_buffer_text(&text), "^[ \t]*path *= *([^\r\n]+)", 1);
    PB_EACH (path, paths) {
        PB_AUTO_FREE char *dir = pb_path_join(project->dir, *path);
        if (!pb_is_directory(dir) || pb_directory_is_empty(dir))
            pb_project_note(project, NULL,
                            "the submodule %s is empty; check it out if the build needs it", *path);
    }
}

int pb_subproject_detect(pb_project *project, pb_subproject *subproject, const pb_strings *apart)
{
    /* Python may bring sources that it never compiles, or compiles only when it runs. */
    if (subproject->python && !pb_subproject_flag(subproject, "compiles"))
        return 0;
    PB_AUTO_FREE char *dir = pb_path_join(project->dir, subproject->subdir);
    PB_AUTO(reader) self = {project, subproject, apart, .included = json_object(), json_object()};
    PB_TRY(pb_tree_walk(dir, read_entry, NULL, &self));
    subproject->has_c |= subproject->python != NULL;
    subproject->has_kernels |= self.has_hip;
    subproject->has_cuda =
        (self.has_cu && self.rules_name_gpus) || (self.is_cuda_extension && !self.has_hip);
    subproject->has_hip = self.has_hip && self.rules_name_gpus;
    if (subproject->has_cuda && !subproject->has_kernels)
        pb_project_note(project, subproject,
                        "it is a CUDA extension, but its folder has no .cu file");
    if ((self.has_cu || self.has_hip) && !self.rules_name_gpus)
        pb_project_note(project, subproject,
                        "it has GPU code, which its build does not seem to compile");
    for (void *at = json_object_iter(self.included); at;
         at = json_object_iter_next(self.included, at)) {
        const char *header = json_object_iter_key(at);
        if (!json_object_get(self.own_files, pb_path_name(header)))
            pb_add_library_of_header(project, subproject, header);
    }
    PB_AUTO(pb_strings) linked = pb_subproject_list(subproject, "libraries");
    PB_EACH (name, linked)
        pb_add_library_by_name(subproject, *name);
    pb_add_tools_of_system(subproject, dir);
    check_submodules(project);
    return 0;
}
