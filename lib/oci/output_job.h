/* The state of one write of an image, shared by the three kinds of output. It is internal to
 * lib/oci: pb_output_write owns it, and transfer threads only read it. */
#pragma once

#include "oci/output.h"

#define PB_LAYOUT_MARKER "{\"imageLayoutVersion\":\"1.0.0\"}"

typedef struct {
    const pb_finished_image *image;
    const char *tag;
    pb_layers blobs; /* each once */
    const char *dir;
    const pb_location *output;
    pb_registry *registry;
    const char *mount_from;
} pb_output_job;

int pb_output_for_each_blob(pb_output_job *job, int (*work)(size_t index, void *job));
pb_origin *pb_output_origin_of(const pb_finished_image *image, const pb_layer *blob);
int pb_output_fetch_blob(size_t index, void *job);
const char *pb_output_media_type(const pb_finished_image *image);
/* Its entry in a layout's index.json. */
json_t *pb_output_entry_new(const pb_finished_image *image, const char *tag);
bool pb_is_layout(const char *dir);

int pb_output_blobs_to_registry(pb_output_job *job, const pb_location *output);
int pb_output_to_registry(pb_output_job *job, const pb_location *output);
int pb_output_to_layout(pb_output_job *job, const char *dir);
int pb_output_to_archive(pb_output_job *job, const pb_location *output);
