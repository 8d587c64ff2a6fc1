/* A file or folder of the context becomes a path source. Such a source has only two modes and no
 * .git, so commands and more sources make up for that. */
#include "dockerfile/import_context.h"

#include "build/left_out.h"

enum { SCRIPT_LIMIT = 256 << 10, MOST_MODES = 100 };

typedef struct {
    pb_importing *self;
    const char *top, *to; /* from the context's root, and in the image */
    const pb_docker_patterns *excluded;
    pb_context_entries entries;
    ssize_t folder; /* the entry that is being read */
} folder_scan;

static void folder_scan_release(folder_scan *state)
{
    free(state->entries.items);
}

/* Remembers a copied file's text, since later commands may run it or install what it lists. */
static void remember(pb_importing *self, const pb_entry *entry, const char *host_path,
                     const char *to)
{
    const char *name = pb_path_name(host_path);
    if (pb_ends_with(name, ".txt"))
        json_object_set_new_nocheck(self->chain->requirements, to, json_string_nocheck(host_path));
    bool is_script =
        entry->status.st_mode & S_IXUSR || pb_ends_with(name, "sh") || pb_equal(name, "Makefile");
    PB_AUTO(pb_buffer) text = {0};
    if (!is_script || pb_entry_read(entry, SCRIPT_LIMIT, &text) < 0 ||
        strlen(pb_buffer_text(&text)) != text.size)
        return pb_error_clear();
    for (const char *const *key = PB_ARGV(name, pb_path_name(to)); *key; key++) {
        const char *others = pb_json_text(self->chain->scripts, *key) ?: "";
        if (strlen(others) < SCRIPT_LIMIT && !strstr(others, pb_buffer_text(&text)))
            json_object_set_new_nocheck(self->chain->scripts, *key,
                                        json_string_nocheck(TEXT("%s\n%s", others, text.data)));
    }
}

static void look_at_file(pb_importing *self, const pb_entry *entry, const char *host_path,
                         const char *to)
{
    pb_text all = {"*"};
    pb_entry there = *entry;
    there.path = to + 1;
    if (pb_inclusion_of(&(pb_layer_rules){true, .keep_cache = {&all, 1}}, &there) != PB_SHIPS &&
        !S_ISSOCK(entry->status.st_mode))
        pb_importing_note(self, false, "%s does not ship",
                          strstr(to, "__pycache__") ? "bytecode in __pycache__" : to);
    if (S_ISFIFO(entry->status.st_mode) || S_ISCHR(entry->status.st_mode) ||
        S_ISBLK(entry->status.st_mode))
        pb_importing_note(self, true, "%s is a pipe or a device, which no source can hold",
                          host_path);
    if (S_ISREG(entry->status.st_mode) && entry->status.st_nlink > 1 && *entry->path)
        pb_importing_note(self, false, "files that are hard links of each other become copies");
    if (S_ISREG(entry->status.st_mode))
        remember(self, entry, host_path, to);
}

static int enter(const pb_entry *entry, void *context)
{
    folder_scan *state = context;
    pb_importing *self = state->self;
    const char *name = pb_pool_own(self->pool, pb_path_join(state->top, entry->path));
    bool is_ignored = pb_docker_patterns_match(self->ignored, name),
         is_excluded = pb_docker_patterns_match(state->excluded, entry->path);
    bool is_folder = S_ISDIR(entry->status.st_mode), is_kept = !is_ignored && !is_excluded;
    PB_PUSH(state->entries, (pb_context_entry){TEXT("%s", entry->path), entry->status.st_mode,
                                               state->folder, is_kept});
    for (ssize_t i = state->folder; is_kept && i >= 0; i = state->entries.items[i].parent)
        state->entries.items[i].is_kept = true;
    if (is_kept && !is_folder)
        look_at_file(self, entry, TEXT("%s/%s", self->context, name),
                     pb_importing_path(self, state->to, entry->path));
    if (!is_folder || pb_equal(entry->name, ".git") ||
        (is_ignored && !pb_docker_patterns_may_reinclude(self->ignored, name)) ||
        (is_excluded && !pb_docker_patterns_may_reinclude(state->excluded, entry->path)))
        return PB_WALK_SKIP;
    state->folder = (ssize_t)state->entries.count - 1;
    return 0;
}

static int leave(const pb_entry *entry, void *context)
{
    folder_scan *state = context;
    state->folder = state->entries.items[state->folder].parent;
    return 0;
}

static int kind_of(mode_t mode)
{
    return S_ISDIR(mode) ? 0 : mode & S_IXUSR ? 1 : 2;
}

/* All files get the most common file mode, and likewise folders. Exceptions are set one by one. */
static void restore_modes(pb_importing *self, pb_import_step *step,
                          const pb_context_entries *entries, const char *dir, bool is_nested)
{
    static const char *const tests[] = {"-mindepth 1 -type d", "-type f -perm -100",
                                        "-type f ! -perm -100"};
    PB_AUTO_FREE size_t(*counts)[010000] = pb_alloc(3 * sizeof *counts);
    const mode_t given[] = {0755, 0755, 0644};
    mode_t usual[] = {0755, 0755, 0644};
    PB_EACH (entry, *entries) {
        int kind = kind_of(entry->mode);
        if (entry->is_kept && !S_ISLNK(entry->mode) &&
            ++counts[kind][entry->mode & 07777] > counts[kind][usual[kind]] + 2)
            usual[kind] = entry->mode & 07777;
    }
    for (int kind = 0; kind < 3; kind++)
        if (usual[kind] != given[kind] || is_nested)
            pb_import_step_run(self, step, "find %s %s -exec chmod %o {} +", dir, tests[kind],
                               usual[kind]);
    size_t listed = 0;
    PB_EACH (entry, *entries) {
        if (!entry->is_kept || S_ISLNK(entry->mode) || S_ISSOCK(entry->mode) ||
            (entry->mode & 07777) == usual[kind_of(entry->mode)])
            continue;
        if (++listed > MOST_MODES || !pb_unicode_is_valid(entry->path))
            return pb_importing_note(self, true,
                                     "the modes of %s and later files are left out; give --chmod",
                                     entry->path);
        pb_import_step_run(self, step, "chmod %o %s/%s", entry->mode & 07777, dir,
                           WORD(entry->path));
    }
}

static json_t *path_source(pb_importing *self, const char *path)
{
    const char *name = pb_importing_from_recipe(self, path);
    return name ? json_pack("{s:s}", "path", LITERAL(name)) : NULL;
}

/* Returns the recipe's path relative to `dir`, if the recipe is written inside that folder. */
static const char *recipe_within(pb_importing *self, const char *dir)
{
    PB_AUTO_FREE char *folder = pb_path_parent(self->options->recipe);
    PB_AUTO_FREE char *top = realpath(folder, NULL), *whole = realpath(dir, NULL);
    if (!top || !whole || !pb_path_within(top, whole))
        return NULL;
    return pb_importing_path(self, TEXT("/%s", top + strlen(whole)),
                             pb_path_name(self->options->recipe)) +
           1;
}

/* `part` is its folder in the source tree. */
static void add_folder(pb_importing *self, pb_import_step *step, folder_scan *state,
                       const char *part, const pb_strings *own)
{
    const char *path = TEXT("%s/%s", self->context, state->top),
               *recipe = recipe_within(self, path);
    json_t *source = path_source(self, path);
    if (!source)
        return;
    json_array_append_new(pb_json_member(step->keys, "source", json_array()), source);
    pb_json_set_text(source, "to", LITERAL(part));
    if (pb_tree_walk(path, enter, leave, state) < 0)
        return pb_importing_stop(self);
    if (recipe)
        PB_PUSH(state->entries, (pb_context_entry){recipe, S_IFREG, -1, .is_own = true});
    PB_AUTO(pb_strings) patterns = pb_importing_excludes(self, &state->entries, state->top, own);
    PB_EACH (pattern, patterns)
        json_array_append_new(pb_json_member(source, "exclude", json_array()),
                              json_string(LITERAL(*pattern)));
    restore_modes(self, step, &state->entries, TEXT(PB_SOURCES "/%s", WORD(part)),
                  strchr(part, '/'));
}

static void add_repositories(pb_importing *self, pb_import_step *step, const folder_scan *outer,
                             const char *part)
{
    PB_EACH (entry, outer->entries) {
        if (!entry->is_kept || !pb_equal(pb_path_name(entry->path), ".git"))
            continue;
        const char *name = pb_pool_own(self->pool, pb_path_join(outer->top, entry->path));
        const char *place = TEXT("%s/%s", part, entry->path);
        PB_AUTO(folder_scan)
        state = {self, name, pb_importing_path(self, outer->to, entry->path), outer->excluded,
                 .folder = -1};
        json_t *file =
            S_ISDIR(entry->mode) ? NULL : path_source(self, TEXT("%s/%s", self->context, name));
        if (S_ISDIR(entry->mode))
            add_folder(self, step, &state, place, &(pb_strings){0});
        if (!file)
            continue;
        pb_json_set_text(file, "to", LITERAL(pb_pool_own(self->pool, pb_path_parent(place))));
        json_array_append_new(json_object_get(step->keys, "source"), file);
    }
}

const char *pb_importing_local(pb_importing *self, pb_import_step *step, const char *name,
                               const char *to, const pb_strings *excluded)
{
    const char *top, *path = pb_importing_host_path(self, name, &top);
    PB_OWNED(pb_docker_patterns) *own = NULL;
    pb_entry file = {AT_FDCWD, path, ""};
    if (pb_docker_patterns_compile(excluded, &own) < 0 ||
        (stat(path, &file.status) < 0 && pb_fail_errno("cannot read %s", path)))
        return pb_importing_stop(self), NULL;
    if (S_ISDIR(file.status.st_mode)) {
        const char *part = pb_importing_part(self);
        PB_AUTO(folder_scan) state = {self, top, to, own, .folder = -1};
        add_folder(self, step, &state, part, excluded);
        add_repositories(self, step, &state, part);
        self->chain->cannot_pin_now |= pb_equal(to, "/");
        return TEXT(PB_SOURCES "/%s", part);
    }
    json_t *source = path_source(self, path);
    if (!source)
        return NULL;
    look_at_file(self, &file, path, to);
    const char *word =
        TEXT("%s/%s", pb_import_step_source(self, step, source), WORD(pb_path_name(top)));
    mode_t mode = file.status.st_mode & 07777;
    if (mode != (mode & S_IXUSR ? 0755 : 0644))
        pb_import_step_run(self, step, "chmod %o %s", mode, word);
    return word;
}
