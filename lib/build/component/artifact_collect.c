#include "build/component/artifact_collect.h"

#include "build/component/artifact.h"
#include "build/component/artifact_gather.h"
#include "build/component/workspace.h"
#include "build/environment.h"
#include "build/secrets.h"
#include "core/progress.h"
#include "gpu/device_code.h"
#include "sandbox/boundary.h"

static int expand(const pb_step *step, const pb_artifact *artifact, pb_strings *patterns)
{
    PB_EACH (given, artifact->patterns) {
        char *pattern;
        PB_TRY(pb_environment_expand(step->build, &((pb_component_step *)step->detail)->arch,
                                     *given, &pattern));
        pb_strings_take(patterns, pattern);
        if (!*pattern || *pattern == '$' || *pattern == '~')
            return pb_fail_at(given->at, "no shell reads a pattern; give a path from the source "
                                         "folder, or from / as in ${{ prefix }}/lib/*.so");
    }
    return 0;
}

int pb_artifacts_describe(pb_step *step)
{
    PB_EACH (artifact, ((pb_component_step *)step->detail)->component->artifacts) {
        PB_AUTO(pb_strings) patterns = {0};
        PB_TRY(expand(step, artifact, &patterns));
        PB_AUTO_JSON json_t *list = pb_json_from_strings(&patterns);
        if (patterns.count)
            pb_step_input(step,
                          pb_build_text(step->build, "artifact_patterns %s", artifact->name.text),
                          "%s", pb_json_digest(list).text);
    }
    return 0;
}

/* Resolves ".." lexically, as `cd` does. */
static char *without_dots(const char *path)
{
    PB_AUTO(pb_strings) parts = pb_split(path, "/");
    pb_buffer clean = {0};
    PB_EACH (part, parts) {
        const char *last = clean.data ? strrchr(clean.data, '/') : NULL;
        if (pb_equal(*part, "..") && last)
            clean.data[clean.size = last - clean.data] = '\0';
        else if (!pb_equal(*part, "..") && !pb_equal(*part, "."))
            pb_buffer_printf(&clean, "/%s", *part);
    }
    return pb_buffer_take(&clean);
}

/* Returns the length of the folders before the first wildcard, or before the last name. */
static size_t fixed_length(const char *pattern)
{
    size_t length = strcspn(pattern, PB_WILDCARDS);
    if (!pattern[length] &&
        (pb_equal(pb_path_name(pattern), ".") || pb_equal(pb_path_name(pattern), "..")))
        return length;
    while (length && pattern[length - 1] != '/')
        length--;
    return length;
}

static int gather(const pb_runner *runner, const char *pattern, const char *to)
{
    PB_AUTO_FREE char *fixed = pb_copy_n(pattern, fixed_length(pattern));
    PB_AUTO_FREE char *joined = pb_path_join(runner->dir, fixed);
    PB_AUTO_FREE char *folder = without_dots(joined);
    PB_AUTO(pb_strings) stack = {0};
    const char *start = pb_boundary_view(&runner->sandbox, PB_BUILD_FOLDER, folder, &stack);
    int found = pb_artifact_gather(&stack, start, pattern + strlen(fixed), to);
    if (found == 0)
        return pb_fail("%s matches nothing", pattern),
               pb_hint("a pattern starts in the source folder, or at / if it is absolute, and is "
                       "matched after the last command");
    return found;
}

static int stage(const pb_step *step, pb_runner *runner, const pb_artifact *artifact,
                 const char *dir)
{
    PB_AUTO(pb_strings) patterns = {0};
    PB_TRY(expand(step, artifact, &patterns));
    if (!patterns.count)
        pb_strings_addf(&patterns, "%s/*.whl", pb_workspace_objects(step, runner));
    PB_EACH (pattern, patterns)
        PB_TRY(gather(runner, *pattern, dir));
    PB_TRY(pb_secrets_check_folder(runner, dir));
    return pb_artifact_check_links(dir);
}

static int give_to_root(pb_entry *entry, void *unused)
{
    entry->status.st_uid = entry->status.st_gid = 0;
    entry->status.st_mode &= ~S_ISGID; /* a folder may inherit it from the cache's folder */
    return 0;
}

/* The wheel of `build: python` is not scanned, because the files that it installs are verified. */
static int collect(const pb_step *step, pb_runner *runner, const pb_artifact *artifact,
                   json_t *record)
{
    const pb_build *build = step->build;
    PB_AUTO(pb_scratch) staged = {0};
    PB_TRY(pb_scratch_make(&staged, build->store.work.path));
    PB_TRY(stage(step, runner, artifact, staged.path));
    if (artifact->patterns.count)
        PB_TRY(pb_scan_tree(&(pb_scan){pb_record_member(record, &pb_field_artifact_code)},
                            staged.path,
                            pb_build_text(build, PB_INSIDE "/" PB_ARTIFACTS_FOLDER "/%s/%s",
                                          step->name, artifact->name.text)));
    PB_OWNED(pb_layer_writer) *writer = NULL;
    pb_layer layer;
    PB_TRY(pb_layer_writer_open(&writer, &build->store, build->options->compression, build->epoch));
    PB_TRY(pb_layer_writer_add_tree(writer, staged.path, give_to_root, NULL));
    PB_TRY(pb_layer_writer_finish(writer, &layer));
    json_object_set_new(pb_record_member(record, &pb_field_artifacts), artifact->name.text,
                        pb_layer_to_json(&layer));
    return 0;
}

static int explain_failure(const pb_runner *runner, const pb_artifact *artifact)
{
    PB_AUTO(pb_buffer) message = {0};
    pb_buffer_printf(&message, "%s", pb_error_message());
    pb_secrets_mask(runner, &message);
    (void)pb_fail("the artifact %s: %s", artifact->name.text, message.data);
    return pb_hint_place(artifact->name.at);
}

/* An unused wheel is kept for a later run, but must not fail this one. It is not kept if the
 * component has secrets, since it could hold one that `post` has removed from the layer. */
int pb_artifacts_collect(const pb_step *step, pb_runner *runner, json_t *record)
{
    const pb_component *component = ((pb_component_step *)step->detail)->component;
    PB_EACH (artifact, component->artifacts) {
        bool is_wanted = pb_artifact_is_wanted(step->build, component, artifact);
        if (!is_wanted && component->secrets.count)
            continue;
        pb_progress_action("packing artifacts", 0);
        if (collect(step, runner, artifact, record) < 0 && is_wanted)
            return explain_failure(runner, artifact);
        pb_error_clear();
    }
    return 0;
}
