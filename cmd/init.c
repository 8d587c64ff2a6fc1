#include "verbs.h"

#include "init/init.h"

int pb_verb_init(pb_arguments *arguments)
{
    pb_init_request request = {arguments->operands.count ? arguments->operands.items[0] : ".",
                               arguments->ref, arguments->base, &arguments->build};
    PB_AUTO_FREE char *path = NULL;
    if (pb_init_write_recipe(&request, &path) < 0)
        return pb_error_report();
    puts(path);
    arguments->build.recipe = path;
    arguments->build.arch = NULL;
    return pb_verb_lock(arguments);
}
