#include "export/artifacts.h"

#include "build/checks/checks.h"
#include "build/component/artifact.h"
#include "build/component/artifact_gather.h"
#include "core/progress.h"
#include "core/user_files.h"

static bool are_the_only_output(const pb_build *build)
{
    PB_EACH (output, build->outputs)
        if (output->kind != PB_AT_FOLDER)
            return false;
    return true;
}

static void keep(pb_steps *kept, pb_step *step)
{
    if (pb_steps_have(kept, step))
        return;
    PB_PUSH(*kept, step);
    PB_AUTO(pb_steps) dependencies = pb_step_dependencies(step);
    PB_EACH (other, dependencies)
        keep(kept, *other);
}

/* Tests run on a component's own layer, so they still run for its artifacts. Checks need the
 * image. */
void pb_artifacts_trim_schedule(pb_build *build)
{
    if (build->recipe->is_dockerfile || !are_the_only_output(build))
        return;
    PB_AUTO(pb_steps) kept = {0};
    PB_EACH (step, build->scheduled)
        if (pb_artifact_step_of(*step))
            keep(&kept, *step);
    PB_EACH (step, build->scheduled) {
        const pb_check_step *judge = (*step)->kind->is_check ? (*step)->detail : NULL;
        if (!judge || !pb_steps_have(&kept, judge->component))
            continue;
        if ((*step)->kind == &pb_test_kind)
            keep(&kept, *step);
        else
            pb_say("%s: skipped, since it runs in the image, and no output takes that",
                   (*step)->name);
    }
    size_t count = 0;
    PB_EACH (step, build->scheduled)
        if (pb_steps_have(&kept, *step))
            build->scheduled.items[count++] = *step;
    build->scheduled.count = count;
}

static int check_apart(const char *dir, const char *path)
{
    PB_AUTO_FREE char *real = path ? realpath(path, NULL) : NULL;
    if (!real || !(pb_path_within(real, dir) || pb_equal(dir, "/")))
        return 0;
    return pb_fail_usage("%s holds %s, and artifacts replace folders there; give them a folder of "
                         "their own",
                         dir, real);
}

int pb_artifacts_check_output(const pb_build *build, const pb_location *output)
{
    bool any = false;
    PB_EACH (step, build->steps)
        any |= pb_artifact_step_of(*step) != NULL;
    if (!any)
        return pb_fail_usage("%s takes artifacts, and %s has none; list them under a component's "
                             "`artifacts`",
                             output->text, build->recipe->path);
    PB_AUTO_FREE char *dir = realpath(output->path, NULL);
    if (!dir)
        return 0;
    PB_TRY(check_apart(dir, build->recipe->path) ?: check_apart(dir, build->store.root));
    PB_EACH (component, build->recipe->components)
        PB_EACH (source, (*component)->sources)
            PB_TRY(check_apart(dir, source->path.text));
    return 0;
}

static int adopt(const pb_entry *entry, void *unused)
{
    if (S_ISLNK(entry->status.st_mode))
        return 0;
    return fchmodat(entry->parent, entry->name, pb_user_mode(entry->status.st_mode & 07777), 0) < 0
               ? pb_fail_errno("cannot set the mode of %s", entry->path)
               : 0;
}

/* The tree may come from a shared cache, so it is copied as untrusted input. */
static int write_one(pb_step **step, const char *dir)
{
    const pb_artifact_step *self = pb_artifact_step_of(*step);
    PB_AUTO(pb_strings) tree = {0};
    PB_TRY(pb_steps_unpack(&(pb_steps){step, 1}, &tree));
    PB_AUTO_FREE char *path =
        pb_format("%s/%s/%s", dir, self->component->name, self->artifact->name.text);
    PB_AUTO(pb_scratch) partial = {pb_path_partial(path)};
    PB_TRY(pb_tree_remove(partial.path) ?: pb_user_make_directories(partial.path));
    if (pb_artifact_gather(&tree, "", "", partial.path) < 0)
        return pb_context("%s", (*step)->name);
    PB_TRY(pb_tree_walk(partial.path, adopt, NULL, NULL) ?: pb_tree_remove(path));
    return rename(partial.path, path) < 0 ? pb_fail_errno("cannot make %s", path) : 0;
}

int pb_artifacts_write(const pb_build *build)
{
    PB_EACH (output, build->outputs) {
        if (output->kind != PB_AT_FOLDER)
            continue;
        PB_EACH (step, build->steps)
            if (pb_artifact_step_of(*step) && write_one(step, output->path) < 0)
                return pb_error_attribute(output->text);
        pb_say("output: %s", output->text);
    }
    return 0;
}
