/* Builds the image of each platform, and writes it, or the index of all, to the outputs. */
#include "build/base.h"
#include "build/remote/slurm.h"
#include "core/progress.h"
#include "export/artifacts.h"
#include "export/assemble.h"
#include "export/outputs.h"
#include "export/squashfs.h"
#include "export/stage_files.h"
#include "oci/output.h"

#include <ctype.h>

enum { DOCKERS_LAYERS = 125 };

typedef struct {
    pb_image images[PB_PLATFORM_COUNT];
    pb_finished_image parts[PB_PLATFORM_COUNT];
} assembly;

static void assembly_release(assembly *self)
{
    for (size_t i = 0; i < PB_PLATFORM_COUNT; i++)
        pb_image_release(&self->images[i]);
}

static int finish(pb_build *build, pb_image *image, pb_finished_image *finished)
{
    if (pb_config_assemble(build, image) < 0)
        return pb_base_failure(build);
    if (image->layers.count > DOCKERS_LAYERS)
        pb_say("output: warning: the image has %zu layers, and Docker and podman run none with "
               "more than %d%s",
               image->layers.count, DOCKERS_LAYERS,
               build->options->max_layer_size ? "; raise --max-layer-size" : "");
    char *name = pb_pool_own(build->pool, pb_copy(build->recipe->name.text));
    for (char *c = name; *c; c++)
        *c = isalnum((unsigned char)*c) || strchr("._", *c) ? (char)tolower(*c) : '-';
    *finished = (pb_finished_image){name,
                                    .layers = image->layers,
                                    build->base->image.layers.count,
                                    .base = build->base->origin,
                                    &build->store,
                                    build->options->skip_tls_check};
    PB_EACH (step, build->steps) {
        PB_AUTO_JSON json_t *all = pb_record_layers((*step)->record);
        pb_layer layer;
        PB_JSON_EACH (stored, all)
            if ((*step)->source && pb_step_is_in_image(*step) && pb_layer_parse(stored, &layer))
                PB_PUSH(finished->elsewhere, (pb_remote_blob){layer.digest, (*step)->source});
    }
    pb_pool_own(build->pool, finished->elsewhere.items);
    PB_TRY(pb_finished_image_finalize(finished, image->config, build->pool));
    build->image_digest = finished->digest;
    build->config_digest = finished->config.digest;
    return 0;
}

static int output_failure(pb_builds *builds, const pb_location *output)
{
    PB_EACH (build, *builds)
        if ((*build)->base->origin->gone)
            builds->current = *build;
    return pb_error_attribute(output->text), pb_base_failure(builds->current);
}

/* The outputs that take an image are the same in every build. */
static int write_image(pb_builds *builds, pb_digest *digest)
{
    PB_AUTO(assembly) self = {0};
    for (size_t i = 0; i < builds->count; i++)
        PB_TRY(finish(builds->current = builds->items[i], &self.images[i], &self.parts[i]));
    pb_build *build = builds->items[0];
    pb_finished_image whole = self.parts[0];
    if (builds->count > 1)
        PB_TRY(pb_finished_index_finalize(&whole, self.parts, builds->count, build->pool));
    json_t *settings = json_object_get(self.images[0].config, "config");
    PB_EACH (output, build->outputs) {
        if (pb_output_takes_files(output))
            continue;
        if ((output->kind == PB_AT_SQUASHFS ? pb_squashfs_write(build, settings, output->path)
                                            : pb_output_write(output, &whole)) < 0)
            return output_failure(builds, output);
        pb_say("output: %s", output->text);
    }
    *digest = whole.digest;
    return 0;
}

static int solve(pb_build *build)
{
    if (build->options->on_slurm)
        PB_TRY(pb_slurm_prepare(build));
    int result = pb_build_schedule(build);
    if (build->options->on_slurm)
        rmdir(pb_slurm_folder(build));
    return result;
}

/* No output is written before every platform has been built. */
int pb_builds_image(pb_builds *builds, pb_digest *digest)
{
    *digest = (pb_digest){""};
    PB_EACH (build, *builds)
        PB_TRY(pb_outputs_check(builds->current = *build));
    PB_EACH (build, *builds) {
        pb_builds_select(builds, *build);
        PB_TRY(solve(*build));
    }
    PB_EACH (each, *builds) {
        pb_build *build = builds->current = *each;
        PB_TRY(build->recipe->is_dockerfile ? pb_stage_files_write(build)
                                            : pb_artifacts_write(build));
    }
    return pb_outputs_want_image(builds->current) ? write_image(builds, digest) : 0;
}
