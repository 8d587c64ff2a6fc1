#include "export/outputs.h"

#include "build/base.h"
#include "build/remote/slurm.h"
#include "core/progress.h"
#include "export/artifacts.h"
#include "export/assemble.h"
#include "export/squashfs.h"
#include "export/stage_files.h"
#include "oci/output.h"
#include "recipe/matrix.h"

#include <ctype.h>

enum { DOCKERS_LAYERS = 125 };

/* One variant must not take another's files for its source. */
static void own_file(pb_build *build, const char *path)
{
    if (!path)
        return;
    pb_strings_take(&build->own_files, pb_variant_path(path, build->options->variant));
    PB_EACH (variant, build->options->variants)
        pb_strings_take(&build->own_files, pb_variant_path(path, *variant));
}

/* A second output to one archive would replace the first, so it only adds its tag. */
static bool join_archive(pb_build *build, const pb_location *output)
{
    if (!output->tag || (output->kind != PB_AT_OCI_ARCHIVE && output->kind != PB_AT_DOCKER_ARCHIVE))
        return false;
    PB_EACH (first, build->outputs) {
        if (first->kind != output->kind || !first->tag || !pb_equal(first->path, output->path))
            continue;
        if (!pb_equal(first->tag, output->tag) && !pb_strings_has(&first->more_tags, output->tag))
            pb_strings_add(&first->more_tags, output->tag);
        return true;
    }
    return false;
}

/* A variant gets a tag of its own, or else a file. */
static void add_output(pb_build *build, pb_location output)
{
    const char *variant = build->options->variant;
    bool is_file = output.kind != PB_AT_LAYOUT && output.kind != PB_AT_REGISTRY;
    /* Under Docker, the files that one build writes are often the next one's to copy. */
    if (is_file && !(build->recipe->is_dockerfile && output.kind == PB_AT_FOLDER))
        own_file(build, output.path);
    else if (!is_file && output.path)
        pb_strings_add(&build->own_files, output.path);
    if (variant && is_file)
        output.path = pb_pool_own(build->pool, pb_variant_path(output.path, variant));
    if (variant && (!is_file || output.tag))
        output.tag = output.tag ? pb_build_text(build, "%s-%s", output.tag, variant) : variant;
    if (variant)
        output.text =
            pb_build_text(build, "%s, as %s", output.text, is_file ? output.path : output.tag);
    if (!join_archive(build, &output))
        PB_PUSH(build->outputs, output);
}

int pb_outputs_read(pb_build *build)
{
    const pb_build_options *options = build->options;
    const char *layout = pb_build_text(build, "%s.oci", build->recipe->name.text);
    bool is_dockerfile = build->recipe->is_dockerfile;
    pb_strings_extend(&build->own_files, PB_ARGV(build->store.root, options->installed_at));
    if (pb_build_is_on_slurm(build) || pb_file_exists(pb_slurm_folder(build)))
        pb_strings_add(&build->own_files, pb_slurm_folder(build));
    /* Docker would copy these, unless they are outputs. */
    if (!is_dockerfile)
        pb_strings_extend(&build->own_files, PB_ARGV(build->recipe->lock_path, layout));
    pb_strings_extend(&build->own_files, (const char *const *)options->hidden.items);
    PB_EACH (report, options->reports)
        own_file(build, *report);
    own_file(build, options->sbom);
    own_file(build, options->provenance);
    if (options->signing_key && pb_file_exists(options->signing_key))
        pb_strings_add(&build->own_files, options->signing_key);
    PB_EACH (secret, options->secrets)
        pb_strings_add(&build->own_files, strchr(*secret, '=') + 1);
    PB_EACH (text, options->outputs) {
        pb_location output;
        PB_TRY(is_dockerfile && pb_after(*text, "rootfs:")
                   ? pb_location_parse_base(build->pool, *text, ".", &output)
                   : pb_location_parse_output(build->pool, *text, &output));
        add_output(build, output);
    }
    if (!build->outputs.count && !options->dockerfile.writes_no_image)
        add_output(build, (pb_location){PB_AT_LAYOUT,
                                        pb_build_text(build, "oci:%s%s", layout,
                                                      options->variant ? "" : ":latest"),
                                        layout});
    return 0;
}

static bool wants_image(const pb_build *build)
{
    PB_EACH (output, build->outputs)
        if (!pb_output_takes_files(output))
            return true;
    return false;
}

int pb_outputs_check(const pb_build *build)
{
    bool pushes = false;
    PB_EACH (output, build->outputs) {
        pushes |= output->kind == PB_AT_REGISTRY;
        if (pushes && build->options->offline)
            return pb_fail_usage("--offline cannot push to %s; leave out one of them",
                                 output->text);
        if (output->kind == PB_AT_SQUASHFS)
            PB_TRY(pb_squashfs_check());
        PB_TRY(pb_output_check(output));
        if (output->kind == PB_AT_FOLDER && !build->recipe->is_dockerfile)
            PB_TRY(pb_artifacts_check_output(build, output));
    }
    if (!wants_image(build) && (build->options->sbom || build->options->provenance))
        return pb_fail_usage(
            "--sbom and --provenance describe an image, and no output makes one; add an "
            "output such as oci:DIR");
    if (build->options->signing_key && !pushes)
        return pb_fail_usage(
            "--sign needs --output docker://REF, since a registry holds the signature");
    return build->options->attests && !pushes
               ? pb_fail_usage("--attest needs --output docker://REF, as do Docker's true and "
                               "mode=; --sbom FILE and --provenance FILE write files")
               : 0;
}

int pb_outputs_write(pb_build *build, pb_digest *digest)
{
    PB_AUTO(pb_image) image = {0};
    if (pb_config_assemble(build, &image) < 0)
        return pb_base_failure(build);
    if (image.layers.count > DOCKERS_LAYERS)
        pb_say("output: warning: the image has %zu layers, and Docker and podman run none with "
               "more than %d%s",
               image.layers.count, DOCKERS_LAYERS,
               build->options->max_layer_size ? "; raise --max-layer-size" : "");
    PB_AUTO_FREE char *name = pb_copy(build->recipe->name.text);
    for (char *c = name; *c; c++)
        *c = isalnum((unsigned char)*c) || strchr("._", *c) ? (char)tolower(*c) : '-';
    pb_finished_image finished = {name,
                                  .layers = image.layers,
                                  build->base->image.layers.count,
                                  .base = build->base->origin,
                                  &build->store,
                                  build->options->skip_tls_check};
    PB_EACH (step, build->steps) {
        PB_AUTO_JSON json_t *all = pb_record_layers((*step)->record);
        pb_layer layer;
        PB_JSON_EACH (stored, all)
            if ((*step)->source && pb_step_is_in_image(*step) && pb_layer_parse(stored, &layer))
                PB_PUSH(finished.elsewhere, (pb_remote_blob){layer.digest, (*step)->source});
    }
    pb_pool_own(build->pool, finished.elsewhere.items);
    PB_TRY(pb_finished_image_seal(&finished, image.config, build->pool));
    PB_EACH (output, build->outputs) {
        if (pb_output_takes_files(output))
            continue;
        if ((output->kind == PB_AT_SQUASHFS
                 ? pb_squashfs_write(build, json_object_get(image.config, "config"), output->path)
                 : pb_output_write(output, &finished)) < 0)
            return pb_error_attribute(output->text), pb_base_failure(build);
        pb_say("output: %s", output->text);
    }
    *digest = finished.digest;
    build->config_digest = finished.config.digest;
    return 0;
}

int pb_build_image(pb_build *build, pb_digest *digest)
{
    PB_TRY(pb_outputs_check(build));
    if (build->options->on_slurm)
        PB_TRY(pb_slurm_prepare(build));
    int result = pb_build_schedule(build);
    if (build->options->on_slurm)
        rmdir(pb_slurm_folder(build));
    *digest = (pb_digest){""};
    PB_TRY(result
               ?: build->recipe->is_dockerfile ? pb_stage_files_write(build)
                                               : pb_artifacts_write(build));
    return wants_image(build) ? pb_outputs_write(build, digest) : 0;
}
