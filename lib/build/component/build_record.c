#include "build/component/build_record.h"

#include "build/component/component.h"
#include "build/prune.h"

enum { RECORD_FORMAT = 1 };

static json_t *arch_names(const pb_arch_list *arch)
{
    PB_AUTO(pb_strings) names = {0};
    pb_arch_list_spell(arch, "all", &names);
    return pb_json_from_strings(&names);
}

/* URLs and host paths are left out, because where a source was found must not affect the image. */
json_t *pb_component_build_record(const pb_step *step)
{
    const pb_component_step *self = step->detail;
    json_t *record = json_pack("{s:s, s:o}", "name", step->name, "arch", arch_names(&self->arch));
    if (self->arch.count < step->build->arch.count)
        json_object_set_new(record, "narrowed", json_true());
    if (self->component->network)
        json_object_set_new(record, "unpinned", json_true());
    PB_EACH (pinned, self->sources.sources)
        if (!pinned->source->path.text && !pinned->source->bundled.text)
            json_array_append_new(
                pb_json_member(record, "sources", json_array()),
                pinned->source->git.text
                    ? json_pack("{s:s}", "commit", pinned->commit.hex)
                    : json_pack("{s:s}", "sha256", pb_digest_hex(&pinned->digest)));
    PB_EACH (patch, self->component->patches) {
        json_t *entry = json_object();
        pb_digest digest = self->sources.patches.items[patch - self->component->patches.items];
        pb_json_set_text(entry, "file", pb_patch_file_name(step->build, patch));
        pb_json_set_text(entry, "sha256", *digest.text ? pb_digest_hex(&digest) : NULL);
        json_array_append_new(pb_json_member(record, "patches", json_array()), entry);
    }
    return record;
}

json_t *pb_build_record(const pb_build *build)
{
    json_t *components = json_array();
    PB_EACH (step, build->shipped_components)
        json_array_append_new(components, pb_component_build_record(*step));
    return json_pack("{s:i, s:o, s:o, s:o*}", "record", RECORD_FORMAT, "arch",
                     arch_names(&build->arch), "components", components, "pruned_for",
                     pb_pruned_for(build));
}
