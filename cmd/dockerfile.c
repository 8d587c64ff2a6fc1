#include "verbs.h"

#include "dockerfile/dockerfile.h"

int pb_verb_dockerfile(pb_arguments *arguments)
{
    PB_AUTO(pb_buffer) text = {0};
    if (pb_dockerfile_write(&arguments->build, &text) < 0)
        return pb_error_report();
    fputs(text.data, stdout);
    return 0;
}

int pb_verb_import(pb_arguments *arguments)
{
    arguments->build.recipe = arguments->build.recipe ?: "image.yaml";
    int result =
        pb_dockerfile_import(&arguments->build, arguments->operands.items[0], arguments->context);
    if (result < 0)
        return pb_error_report();
    puts(arguments->build.recipe);
    return result;
}
