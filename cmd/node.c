/* Replaces builder.c in primusbuild-node, the static program that goes into images. */
#include "verbs.h"

const pb_verbs pb_builder_verbs = {0};

const char pb_introduction[] =
    "Sets up a node for a job. This program goes into images, and cannot build one.";

int pb_run_builder_verb(const pb_verb *verb, pb_arguments *arguments)
{
    return verb->run(arguments);
}

int pb_scan_named_image(const pb_scan *scan, const pb_build_options *options, const char *name)
{
    return pb_fail_usage("%s is an image, which the node's program cannot read; verify it with the "
                         "primusbuild that built it",
                         name);
}
