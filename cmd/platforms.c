#include "platforms.h"

#include "build/context.h"
#include "core/progress.h"

static int open_one(pb_platform_builds *self, const pb_build_options *common,
                    const pb_platform *platform)
{
    size_t index = self->all.count++;
    pb_build_options *options = &self->options[index];
    *options = *common;
    options->platform = platform ? platform->name : NULL;
    options->lock.platform_pins = self->pins;
    if (platform && common->lock.variant_pins)
        options->lock.variant_pins =
            pb_json_member(common->lock.variant_pins, platform->name, json_object());
    if (platform && common->is_one_of_several)
        pb_say("platform: pinning for %s", options->platform);
    int result = pb_build_open(options, &self->builds[index]);
    self->all.current = self->builds[index];
    return result;
}

int pb_platform_builds_open(pb_platform_builds *self, const pb_arguments *arguments)
{
    *self = (pb_platform_builds){{self->builds}, .pins = json_object()};
    for (size_t i = 0; i < PB_PLATFORM_COUNT; i++)
        if (arguments->platforms[i])
            PB_TRY(open_one(self, &arguments->build, &pb_platforms[i]));
    return self->all.count ? 0 : open_one(self, &arguments->build, NULL);
}

void pb_platform_builds_release(pb_platform_builds *self)
{
    PB_EACH (build, self->all)
        pb_build_free(*build);
    json_decref(self->pins);
}

void pb_platform_add_steps(const pb_build *build, json_t *steps, json_t *all)
{
    PB_JSON_EACH (step, steps)
        if (build->options->is_one_of_several)
            pb_json_set_text(step, "platform", build->platform->name);
    json_array_extend(all, steps);
    json_decref(steps);
}
