#include "export/outputs.h"

#include "build/remote/slurm.h"
#include "export/artifacts.h"
#include "export/squashfs.h"
#include "export/stage_files.h"
#include "oci/output.h"
#include "recipe/matrix.h"

/* Where a run has several platforms, each has a report of its own. */
static void own_file_of_variant(pb_build *build, const char *path, const char *variant)
{
    PB_AUTO_FREE char *own = pb_variant_path(path, variant);
    pb_strings_add(&build->own_files, own);
    for (size_t i = 0; build->options->is_one_of_several && i < PB_PLATFORM_COUNT; i++)
        pb_strings_take(&build->own_files, pb_variant_path(own, pb_platforms[i].cpu));
}

/* One variant must not take another's files for its source. */
static void own_file(pb_build *build, const char *path)
{
    if (!path)
        return;
    own_file_of_variant(build, path, build->options->variant);
    PB_EACH (variant, build->options->variants)
        own_file_of_variant(build, path, *variant);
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
    if (output.kind == PB_AT_FOLDER && build->options->is_one_of_several) {
        output.path = pb_build_text(build, "%s/linux_%s", output.path, build->platform->cpu);
        output.text = pb_build_text(build, "local:%s", output.path);
    }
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

bool pb_outputs_want_image(const pb_build *build)
{
    PB_EACH (output, build->outputs)
        if (!pb_output_takes_files(output))
            return true;
    return false;
}

static bool holds_one_platform(const pb_location *output)
{
    return output->kind == PB_AT_DOCKER_ARCHIVE || output->kind == PB_AT_SQUASHFS ||
           output->kind == PB_AT_ROOTFS;
}

int pb_outputs_check(const pb_build *build)
{
    bool pushes = false;
    PB_EACH (output, build->outputs) {
        pushes |= output->kind == PB_AT_REGISTRY;
        if (pushes && build->options->offline)
            return pb_fail_usage("--offline cannot push to %s; leave out one of them",
                                 output->text);
        if (build->options->is_one_of_several && holds_one_platform(output))
            return pb_fail_usage("%s can hold only one platform", output->text),
                   pb_hint("give --platform one for each such file, or write the index to oci:DIR, "
                           "oci-archive:FILE or docker://REF");
        if (output->kind == PB_AT_SQUASHFS)
            PB_TRY(pb_squashfs_check());
        PB_TRY(pb_output_check(output));
        if (output->kind == PB_AT_FOLDER && !build->recipe->is_dockerfile)
            PB_TRY(pb_artifacts_check_output(build, output));
    }
    if (!pb_outputs_want_image(build) && (build->options->sbom || build->options->provenance))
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
