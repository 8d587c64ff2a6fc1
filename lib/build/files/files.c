#include "build/files/files.h"

#include "build/base.h"
#include "build/files/file_list.h"
#include "build/files/file_places.h"
#include "build/normal_form.h"
#include "build/shared_libraries.h"
#include "core/process.h"
#include "core/threads.h"

#include <fnmatch.h>

typedef struct {
    pb_files public;
    const pb_file_entries *entries;
    pb_digest *digests; /* by entry */
    bool looks_at_base;
} files_step;

typedef struct {
    files_step *self;
    const pb_file_entry *file;
    pb_place_risk risk;
} survey;

static int survey_entry(const pb_entry *entry, void *context)
{
    survey *state = context;
    files_step *self = state->self;
    PB_AUTO_FREE char *path = pb_file_destination(state->file, entry, false);
    const char *name = pb_path_name(path);
    if (!self->looks_at_base && state->risk != PB_PLACE_SPECIAL) {
        pb_place_risk risk = pb_file_place_risk(path, S_ISDIR(entry->status.st_mode));
        state->risk = PB_MAX(state->risk, risk);
    }
    self->public.has_libraries |=
        fnmatch("lib*.so*", name, 0) == 0 || pb_after(path, "etc/ld.so.conf");
    if (pb_shadows_host_driver(path))
        pb_warn_of_driver("files", path);
    self->public.has_python_metadata |= pb_is_python_metadata(name);
    return 0;
}

static int describe(pb_step *step)
{
    files_step *self = step->detail;
    const pb_build *build = step->build;
    PB_EACH (file, *self->entries) {
        size_t index = file - self->entries->items;
        PB_AUTO(pb_local) local = pb_build_local(build, file->from.text, &file->exclude);
        PB_TRY(pb_local_digest(&local, build->store.memos, &self->digests[index]));
        PB_AUTO_FREE char *name = pb_format("entry %zu (%s)", index + 1, file->to.text);
        pb_step_input(step, name, "%s %s, owner %u:%u, mode %d",
                      pb_is_directory(local.path) ? "folder" : pb_path_name(local.path),
                      self->digests[index].text, file->owner.uid, file->owner.gid, file->mode);
    }
    pb_step_input(step, "whether it looks at the base", "%d", self->looks_at_base);
    return 0;
}

static bool is_built_upon(const pb_step *step)
{
    PB_EACH (other, step->build->steps)
        PB_EACH (lower, (*other)->below)
            if (*lower == step)
                return true;
    return false;
}

typedef struct {
    pb_step *step;
    pb_file_list list, guess;
    pb_helper judge;
    bool is_listed;
    _Atomic bool guess_is_wrong;
    pb_layer layer;
    pb_scratch tree;
} packing;

static void packing_release(packing *work)
{
    pb_file_list_release(&work->list);
    pb_file_list_release(&work->guess);
    pb_scratch_release(&work->tree);
}

static int list_files(packing *work, const pb_strings *stack)
{
    const files_step *self = work->step->detail;
    return pb_file_list_make(&work->list, work->step->build, self->entries,
                             self->looks_at_base ? stack : NULL);
}

static int pack(packing *work, const pb_file_list *list)
{
    PB_OWNED(pb_layer_writer) *writer = NULL;
    PB_TRY(pb_step_open_layer(work->step, list->bytes, &writer));
    if (is_built_upon(work->step))
        PB_TRY(pb_scratch_make(&work->tree, work->step->build->store.work.path)
                   ?: pb_layer_writer_unpack_too(writer, work->tree.path));
    PB_TRY(pb_file_list_write(list, writer, &work->guess_is_wrong));
    double idle_since = pb_now();
    PB_TRY(pb_helper_join(&work->judge));
    work->step->began += pb_now() - idle_since; /* that time is the base's */
    return work->guess_is_wrong ? -1 : pb_layer_writer_finish(writer, &work->layer);
}

static int judge_guess(void *context)
{
    packing *work = context;
    PB_AUTO(pb_strings) stack = {0};
    work->is_listed =
        (pb_steps_unpack(&work->step->below, &stack) ?: list_files(work, &stack)) == 0;
    work->guess_is_wrong = !work->is_listed || !pb_file_lists_agree(&work->list, &work->guess);
    if (!work->guess_is_wrong)
        pb_file_list_release(&work->list);
    return work->is_listed ? 0 : -1;
}

/* As a rule the way to the files has no symlink and no special folder. So they are packed as if
 * that were known, while the base that will tell is still on its way. */
static int pack_beside_the_pull(packing *work)
{
    const files_step *self = work->step->detail;
    PB_TRY(pb_file_list_make(&work->guess, work->step->build, self->entries, &(pb_strings){0}));
    PB_TRY(pb_helper_start(&work->judge, judge_guess, work));
    int result = pack(work, &work->guess);
    PB_TRY(pb_helper_join(&work->judge));
    if (!work->is_listed || !work->guess_is_wrong)
        return result;
    pb_error_clear();
    pb_step_end_upload(work->step);
    pb_scratch_release(&work->tree);
    work->guess_is_wrong = false;
    return pack(work, &work->list);
}

static int pack_after_the_pull(packing *work)
{
    PB_AUTO(pb_strings) stack = {0};
    PB_TRY(pb_steps_unpack(&work->step->below, &stack));
    work->step->began = pb_now();
    return list_files(work, &stack) ?: pack(work, &work->list);
}

static int make(pb_step *step)
{
    const files_step *self = step->detail;
    const pb_build *build = step->build;
    PB_AUTO(packing) work = {step};
    bool guesses = self->looks_at_base && !pb_base_is_unpacked(build);
    PB_TRY(guesses ? pack_beside_the_pull(&work) : pack_after_the_pull(&work));
    PB_EACH (file, *self->entries) {
        PB_AUTO(pb_local) local = pb_build_local(build, file->from.text, &file->exclude);
        PB_TRY(pb_local_check(&local, build->store.memos,
                              &self->digests[file - self->entries->items]));
    }
    return pb_step_keep_layer(step, &work.layer, work.tree.path);
}

/* Only a registry's base is worth a guess: pulling it may take an hour. */
static int decide_whether_to_look(const pb_build *build, const pb_steps *below, files_step *self)
{
    const pb_file_entry *guessed = NULL;
    self->looks_at_base =
        below->count > 1 || build->components.count || !build->base_image.layers.count;
    PB_EACH (file, *self->entries) {
        PB_AUTO(pb_local) local = pb_build_local(build, file->from.text, &file->exclude);
        survey state = {self, file,
                        pb_is_directory(local.path) ? PB_PLACE_UNKNOWN : PB_PLACE_PLAIN};
        if (pb_local_walk(&local, survey_entry, &state) < 0)
            return pb_error_locate(file->from.at);
        self->looks_at_base |= file->look > 0 ||
                               (file->owner.given && pb_is_directory(local.path)) ||
                               state.risk == PB_PLACE_SPECIAL ||
                               (state.risk == PB_PLACE_UNKNOWN && !build->origin.registry);
        if (state.risk == PB_PLACE_UNKNOWN && file->look < 0)
            guessed = guessed ?: file;
    }
    self->looks_at_base |= self->public.has_libraries;
    if (guessed && !self->looks_at_base)
        pb_say("files: warning: the base is not pulled, so %s is taken to lead through no symlink, "
               "and no folder of a special mode or owner; confirm that with `look: false`, or set "
               "`look: true`",
               guessed->to.text);
    return 0;
}

int pb_files_add(pb_build *build, const char *name, const pb_file_entries *entries,
                 const pb_steps *below, pb_files **files)
{
    static const pb_step_kind kind = {describe, make, .runs_nothing = true, .unpacks_below = true};
    files_step *self = PB_POOL_NEW(build->pool, files_step);
    *files = &self->public;
    if (!entries->count)
        return 0;
    self->entries = entries;
    self->digests = pb_pool_own(build->pool, pb_alloc(entries->count * sizeof(pb_digest)));
    PB_TRY(decide_whether_to_look(build, below, self));
    self->public.step = pb_step_new(build, name, &kind, self->looks_at_base ? below : NULL, true);
    self->public.step->detail = self;
    return 0;
}
