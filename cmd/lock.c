#include "platforms.h"

/* Opening a build pins its inputs. A Dockerfile's lock file also keeps the pins of other targets
 * and arguments, until all pins are updated. */
int pb_verb_lock(pb_arguments *arguments)
{
    pb_build_options *options = &arguments->build;
    PB_AUTO_JSON json_t *pins = json_object();
    if (options->dockerfile.file) {
        options->dockerfile.writes_lock = true;
        options->lock.variant_pins = pins;
        options->lock.keeps_others = !options->lock.update_all;
    }
    PB_AUTO(pb_platform_builds) builds;
    return pb_platform_builds_open(&builds, arguments) < 0 ? pb_build_failure(builds.all.current)
                                                           : 0;
}
