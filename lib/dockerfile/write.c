/* Writes a Dockerfile's first and last stages: the base and the image. */
#include "dockerfile/dockerfile.h"

#include "build/component/artifact.h"
#include "build/config.h"
#include "build/node/node_layers.h"
#include "dockerfile/writing.h"

static int write_base(const pb_writing *self)
{
    const pb_recipe *recipe = self->build->recipe;
    pb_location base;
    if (pb_location_parse_base(recipe->pool, recipe->base.text, recipe->base_dir, &base) < 0)
        return pb_error_locate(recipe->base.at);
    const char *digest =
        pb_json_text(pb_writing_pin(self, "base", json_pack("{s:s}", "base", base.text)), "digest")
            ?: base.digest.text;
    if (strpbrk(base.text, " \t\r\n$\\\"'") || !pb_only(*digest ? digest : "0", PB_ALNUM ":"))
        return pb_fail_at(recipe->base.at, "FROM cannot hold this name");
    if (base.kind == PB_AT_REGISTRY)
        pb_write(self, "FROM %s/%s%s%s", base.host, base.repository, *digest ? "@" : ":", *digest ? digest : base.tag ?: "latest");
    else if (base.kind == PB_AT_DEBIAN)
        pb_write(self, "FROM docker.io/library/debian:%s-slim", base.path);
    else
        pb_write(self, "FROM %s", base.kind == PB_AT_ROOTFS ? "scratch" : base.text);
    pb_write(self, " AS packages\n");
    if (base.kind == PB_AT_ROOTFS) {
        pb_write(self, "ADD ");
        pb_writing_array(self, PB_ARGV(pb_after(base.text, "rootfs:"), "/"));
    }
    return pb_writing_packages(self, &recipe->packages, "packages", "packages");
}

static int write_files(const pb_writing *self)
{
    const pb_build *build = self->build;
    PB_EACH (file, build->recipe->files) {
        if (file->exclude.count)
            return pb_fail_at(file->from.at,
                              "COPY has no exclude; list the patterns in .dockerignore");
        PB_TRY(pb_writing_copy(
            self,
            pb_build_text(build, "%s%s",
                          file->owner.given ? pb_build_text(build, "--chown=%u:%u ",
                                                            file->owner.uid, file->owner.gid)
                                            : "",
                          file->mode >= 0 ? pb_build_text(build, "--chmod=%o ", file->mode) : ""),
            file->from, file->to.text));
    }
    PB_EACH (plan, build->recipe->plans)
        PB_TRY(pb_writing_copy(self, "", *plan, "/usr/local/share/primuscomm/plans/"));
    if (build->recipe->hooks.count)
        pb_write(self,
                 "COPY --from=" PB_OWN_IMAGE " " PB_OWN_DATA "/primusbuild-node " PB_NODE_PROGRAM
                 "\n"
                 "COPY --from=" PB_OWN_IMAGE " " PB_OWN_DATA "/NOTICE " PB_NODE_DATA "/NOTICE\n"
                 "COPY --from=" PB_OWN_IMAGE " " PB_OWN_DATA "/support " PB_NODE_DATA "/support\n");
    PB_EACH (place, build->recipe->hooks)
        if (!place->text)
            pb_write(self,
                     "COPY --from=" PB_OWN_IMAGE " " PB_OWN_DATA "/hooks " PB_NODE_DATA "/hooks\n");
    PB_EACH (place, build->recipe->hooks)
        if (place->text)
            PB_TRY(pb_writing_copy(self, "", *place, PB_NODE_DATA "/hooks/"));
    return 0;
}

static int write_setting(const pb_writing *self, const char *instruction, const char *name,
                         const char *value)
{
    const char *quoted = pb_writing_value(self, value);
    const char *key =
        !name || pb_only(name, PB_ALNUM "._-") ? name ?: "" : pb_writing_value(self, name);
    if (!quoted || !key)
        return -1;
    pb_write(self, "%s %s%s%s\n", instruction, key, name ? "=" : "", quoted);
    return 0;
}

static int write_settings(const pb_writing *self)
{
    PB_AUTO_JSON json_t *settings = NULL;
    PB_TRY(pb_config_settings(self->build, &settings));
    PB_AUTO(pb_strings) env = pb_json_to_strings(json_object_get(settings, "Env"));
    PB_EACH (variable, env) {
        char *value = strchr(*variable, '=');
        *value = '\0';
        PB_TRY(write_setting(self, "ENV", *variable, value + 1));
    }
    const char *key;
    json_t *label;
    json_object_foreach (json_object_get(settings, "Labels"), key, label)
        PB_TRY(write_setting(self, "LABEL", key, json_string_value(label)));
    static const char *const keys[][2] = {
        {"WorkingDir", "WORKDIR"}, {"User", "USER"}, {"Entrypoint", "ENTRYPOINT"}, {"Cmd", "CMD"}};
    for (size_t i = 0; i < PB_COUNT(keys); i++) {
        const json_t *value = json_object_get(settings, keys[i][0]);
        PB_AUTO_FREE char *array = json_is_array(value) ? json_dumps(value, 0) : NULL;
        if (array)
            pb_write(self, "%s %s\n", keys[i][1], array);
        else if (value)
            PB_TRY(write_setting(self, keys[i][1], NULL, json_string_value(value)));
    }
    return 0;
}

static int write_stages(const pb_writing *self)
{
    const pb_build *build = self->build;
    const pb_recipe *recipe = build->recipe;
    PB_TRY(write_base(self));
    if (recipe->components.count) {
        pb_write(self, "\nFROM packages AS build-packages\nUSER 0:0\n");
        PB_TRY(
            pb_writing_packages(self, &recipe->build_packages, "build_packages", "build_packages"));
        pb_writing_helpers(self);
    }
    PB_EACH (step, build->components)
        PB_TRY(pb_writing_component(self, (*step)->detail));
    pb_write(self, "\nFROM packages\n");
    PB_EACH (component, recipe->components)
        PB_TRY(pb_writing_own_packages(self, *component));
    PB_EACH (component, recipe->components)
        pb_writing_apply_layer(self, *component);
    return write_files(self) ?: write_settings(self);
}

int pb_dockerfile_write(const pb_build_options *options, pb_buffer *text)
{
    static const pb_step_kind kind = {.release = pb_component_release};
    PB_OWNED(pb_build) *build = NULL;
    PB_TRY(pb_build_read(options, &build));
    PB_TRY(pb_artifacts_refuse(build->recipe, "dockerfile"));
    if (build->recipe->prunes)
        return pb_fail_usage("%s: a Dockerfile cannot prune device code; leave out gpu.prune",
                             build->recipe->path);
    build->base_is_unknown = true;
    PB_EACH (component, build->recipe->components)
        PB_TRY(pb_component_add_as(build, &(pb_source_set){*component}, &kind, NULL));
    const char *lock_path = build->recipe->lock_path;
    PB_AUTO_JSON json_t *lock = pb_file_exists(lock_path) ? pb_json_read(lock_path) : json_object();
    PB_AUTO(pb_buffer) stages = {0};
    if (!lock)
        return -1;
    PB_TRY(write_stages(&(pb_writing){build, &stages, json_object_get(lock, "pins")}));
    pb_buffer_printf(text, "# Written by `primusbuild dockerfile`. Its context is the recipe's "
                           "folder. It verifies no device\n"
                           "# code, and runs no checks or tests.\n");
    if (strstr(stages.data, "--from=" PB_OWN_IMAGE " "))
        pb_buffer_printf(
            text,
            "ARG PRIMUSBUILD_IMAGE=localhost/primusbuild\nFROM $PRIMUSBUILD_IMAGE AS " PB_OWN_IMAGE
            "\n\n");
    pb_buffer_printf(text, "%s", stages.data);
    return 0;
}
