#include "build/files/files.h"

#include "build/base_trees.h"
#include "build/files/file_packing.h"
#include "build/files/path_risk.h"
#include "build/foreign_code.h"
#include "build/host_driver.h"
#include "build/normal_form.h"
#include "build/prune.h"
#include "core/progress.h"

#include <fnmatch.h>

typedef struct {
    pb_files public;
    const pb_file_entries *entries;
    pb_digest *digests; /* by entry */
    bool has_digests;
    pthread_mutex_t mutex;        /* guards the digests, which the draft shares */
    bool looks_at_base;           /* when the files are first packed */
    const pb_file_entry *guessed; /* the first that has no `look: false` */
} files_step;

typedef struct {
    files_step *self;
    const pb_file_entry *file;
    pb_path_risk risk;
    const pb_build *build;
    bool has_foreign_code;
} entry_scan;

/* Opening every file would slow each build, so without --platform only programs and libraries are
 * read. */
static int check_platform(entry_scan *state, const pb_entry *entry, const char *path)
{
    const pb_build *build = state->build;
    bool is_likely = entry->status.st_mode & S_IXUSR || strstr(pb_path_name(path), ".so");
    if (state->file->any_platform || state->has_foreign_code ||
        !(build->options->platform || is_likely))
        return 0;
    const pb_platform *found = pb_foreign_platform_of(entry, build->platform);
    if (!(state->has_foreign_code = found))
        return 0;
    const char *fault = pb_build_text(build, "/%s is for %s, and the image for %s", path,
                                      found->name, build->platform->name);
    if (!build->options->platform)
        return pb_say("files: warning: %s; if that is meant, set `any_platform: true`", fault), 0;
    return pb_fail("%s", fault),
           pb_hint("take each platform's file with ${{ platform.arch }} in `from`, or if this is "
                   "meant, set `any_platform: true`");
}

static int scan_entry(const pb_entry *entry, void *context)
{
    entry_scan *state = context;
    files_step *self = state->self;
    PB_AUTO_FREE char *path = pb_file_destination(state->file, entry, false);
    const char *name = pb_path_name(path);
    if (!self->looks_at_base && state->risk != PB_PATH_SPECIAL) {
        pb_path_risk risk = pb_path_risk_of(path, S_ISDIR(entry->status.st_mode));
        state->risk = PB_MAX(state->risk, risk);
    }
    self->public.has_libraries |=
        fnmatch("lib*.so*", name, 0) == 0 || pb_after(path, "etc/ld.so.conf");
    if (pb_shadows_host_driver(path))
        pb_warn_of_driver("files", path);
    self->public.has_python_metadata |= pb_is_python_metadata(name);
    return check_platform(state, entry, path);
}

static pb_local local_of(const pb_build *build, const pb_file_entry *file, bool is_fast)
{
    pb_local local = pb_build_local(build, file->from.text, &file->exclude);
    local.is_fast = is_fast;
    return local;
}

static int check_unchanged(const pb_build *build, const files_step *self)
{
    PB_EACH (file, *self->entries) {
        PB_AUTO(pb_local) local = local_of(build, file, true);
        PB_TRY(pb_local_check(&local, build->store.memos,
                              &self->digests[file - self->entries->items]));
    }
    return 0;
}

static void describe_entry(json_t *inputs, const files_step *self, const pb_file_entry *file,
                           const pb_digest *digest)
{
    const char *from = file->from.text;
    PB_AUTO_FREE char *name =
        pb_format("entry %td (%s)", file - self->entries->items + 1, file->to.text);
    pb_step_input(&(pb_step){.inputs = inputs}, name, "%s %s, owner %u:%u, mode %d",
                  pb_is_directory(from) ? "folder" : pb_path_name(from), digest->text,
                  file->owner.uid, file->owner.gid, file->mode);
}

int pb_files_describe_as_released(const pb_step *step, json_t *inputs)
{
    const files_step *self = step->detail;
    PB_EACH (file, *self->entries) {
        PB_AUTO(pb_local) local = local_of(step->build, file, false);
        pb_digest digest;
        PB_TRY(pb_local_digest(&local, step->build->store.memos, &digest));
        describe_entry(inputs, self, file, &digest);
    }
    return check_unchanged(step->build, self);
}

static int find_digests(const pb_build *build, files_step *self)
{
    PB_EACH (file, *self->entries) {
        PB_AUTO(pb_local) local = local_of(build, file, true);
        PB_TRY(pb_local_digest(&local, build->store.memos,
                               &self->digests[file - self->entries->items]));
    }
    self->has_digests = true;
    return 0;
}

static int describe(pb_step *step)
{
    files_step *self = step->detail;
    pthread_mutex_lock(&self->mutex);
    int result = self->has_digests ? 0 : find_digests(step->build, self);
    pthread_mutex_unlock(&self->mutex);
    PB_TRY(result);
    PB_EACH (file, *self->entries)
        describe_entry(step->inputs, self, file, &self->digests[file - self->entries->items]);
    pb_step_input(step, "looks", "%d", self->looks_at_base);
    pb_step_input_prune(step);
    if (step->draft)
        pb_step_input(step, "draft", "checked");
    return 0;
}

static int make(pb_step *step)
{
    const files_step *self = step->detail;
    PB_AUTO(pb_packed_files) packed = {0};
    PB_TRY(pb_files_pack(step, self->entries, &packed) ?: check_unchanged(step->build, self));
    return pb_step_keep_layer(step, &packed.layer, packed.tree.path);
}

static int confirm_draft(pb_step *step, json_t *record)
{
    const files_step *self = step->detail;
    if (!self->looks_at_base && !pb_base_is_available(step->build))
        return pb_record_set(record, &pb_field_guess, json_true()), 1;
    PB_AUTO(pb_strings) assumed_stack = {0};
    PB_AUTO(pb_strings) real_stack = {0};
    PB_AUTO(pb_file_list) assumed = {0};
    PB_AUTO(pb_file_list) real = {0};
    PB_TRY(pb_files_stack_below(step->draft, &assumed_stack));
    PB_TRY(pb_files_stack_below(step, &real_stack));
    PB_TRY(pb_file_list_make(&assumed, step->build, self->entries, &assumed_stack));
    PB_TRY(pb_file_list_make(&real, step->build, self->entries, &real_stack));
    return pb_file_lists_agree(&assumed, &real);
}

static bool outdated(const pb_step *step, const json_t *record)
{
    return pb_record_get(record, &pb_field_guess) && pb_base_is_available(step->build);
}

static int warn_of_guess(pb_step *step)
{
    const files_step *self = step->detail;
    if (pb_record_get(step->record, &pb_field_guess))
        pb_say("files: warning: the base is not pulled, so %s is taken to lead through no symlink, "
               "and no folder of a special mode or owner; confirm that with `look: false`, or set "
               "`look: true`",
               self->guessed->to.text);
    return 0;
}

static int scan_entries(const pb_build *build, const pb_steps *below, files_step *self)
{
    self->looks_at_base = below->count > 1 || build->components.count ||
                          !build->base->image.layers.count || build->base->steps.count;
    PB_EACH (file, *self->entries) {
        PB_AUTO(pb_local) local = pb_build_local(build, file->from.text, &file->exclude);
        entry_scan state = {self, file,
                            pb_is_directory(local.path) ? PB_PATH_UNKNOWN : PB_PATH_PLAIN, build};
        if (pb_local_walk(&local, scan_entry, &state) < 0)
            return pb_error_locate(file->from.at);
        self->looks_at_base |= file->look > 0 ||
                               (file->owner.given && pb_is_directory(local.path)) ||
                               state.risk == PB_PATH_SPECIAL ||
                               (state.risk == PB_PATH_UNKNOWN && !build->base->origin->registry);
        if (file->look < 0)
            self->guessed = self->guessed ?: file;
    }
    self->looks_at_base |= self->public.has_libraries;
    return 0;
}

const pb_step_kind pb_files_kind = {describe,
                                    make,
                                    .confirm_draft = confirm_draft,
                                    .accept = warn_of_guess,
                                    .outdated = outdated,
                                    .runs_nothing = true,
                                    .unpacks_below = true,
                                    .has_slow_former_key = true};

int pb_files_add(pb_build *build, const char *name, const pb_file_entries *entries,
                 const pb_steps *below, const pb_steps *later, pb_files **files)
{
    files_step *self = PB_POOL_NEW(build->pool, files_step);
    *files = &self->public;
    if (!entries->count)
        return 0;
    self->entries = entries;
    self->digests = pb_pool_own(build->pool, pb_alloc(entries->count * sizeof(pb_digest)));
    pthread_mutex_init(&self->mutex, NULL);
    PB_TRY(scan_entries(build, below, self));

    PB_AUTO(pb_steps) all = {0};
    pb_steps_extend(&all, below);
    if (later)
        pb_steps_extend(&all, later);
    if (!self->looks_at_base && !self->guessed && build->base->origin->registry)
        all.count = 0; /* the recipe has `look: false` */
    const pb_steps *seen_first = self->looks_at_base ? below : &(pb_steps){0};
    pb_step *draft = seen_first->count < all.count
                         ? pb_step_new_draft(build, name, &pb_files_kind, seen_first)
                         : NULL;
    pb_step *step = self->public.step = pb_step_new(build, name, &pb_files_kind, &all, true);
    step->detail = self;
    if ((step->draft = draft))
        draft->detail = self;
    return 0;
}
