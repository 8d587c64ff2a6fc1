#include "build/node/node_layers.h"

#include "build/files/files.h"
#include "build/node/build_record_layer.h"
#include "build/node/rebuild_kit.h"
#include "core/process.h"
#include "core/progress.h"

static const char *own_file(const pb_build *build, const char *name)
{
    return pb_build_text(build, "%s/%s", build->options->data_dir, name);
}

/* The files for another platform are in a folder that is named after its CPU. */
static const char *platform_file(const pb_build *build, const char *name)
{
    return own_file(build, build->platform == PB_HOST_PLATFORM
                               ? name
                               : pb_build_text(build, "%s/%s", build->platform->cpu, name));
}

static int check_program(const pb_build *build)
{
    const char *path = platform_file(build, "primusbuild-node");
    PB_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (pb_platform_of_file(fd) == build->platform &&
        pb_file_exists(platform_file(build, "NOTICE")))
        return 0;
    return pb_fail("hooks need the node's program for %s, and %s %s", build->platform->name, path,
                   fd < 0 ? "is missing" : "is not that, or has no NOTICE beside it"),
           pb_hint("build it with scripts/cross-build, or copy it and its NOTICE from "
                   "share/primusbuild of an %s installation",
                   build->platform->cpu);
}

/* The node program itself checks the hooks, so that the build and the node agree. */
static int check_folder(const pb_build *build, pb_text place)
{
    if (!pb_file_exists(place.text))
        return pb_fail_at(place.at, "there is no %s; a path is relative to the recipe%s",
                          place.text,
                          strncasecmp(pb_path_name(place.text), "default", strlen("default")) == 0
                              ? "; did you mean default?"
                              : "");
    if (!pb_is_directory(place.text))
        return pb_fail_at(place.at, "%s is a file; name the folder that holds the hooks",
                          place.text);
    PB_AUTO(pb_buffer) listing = {0};
    PB_AUTO(pb_buffer) errors = {0};
    int status = pb_process_run(
        &(pb_command){PB_ARGV(own_file(build, "primusbuild-node"), "hook", "list",
                              "--no-default-hooks", "--dir", place.text),
                      PB_ARGV("PRIMUSBUILD_HOOK_FLAGS="), .output = &listing, .errors = &errors});
    PB_TRY(status);
    if (status)
        return pb_fail_at(place.at, "a hook in %s would stop every job", place.text),
               pb_hint("%s", pb_buffer_text(&errors));
    if (errors.size)
        pb_say("%s", pb_trim(errors.data));
    return 0;
}

int pb_node_layers_check(const pb_build *build)
{
    PB_EACH (place, build->recipe->hooks)
        if (place->text)
            PB_TRY(check_folder(build, *place));
    return 0;
}

static pb_file_entry entry_for(const char *from, const char *to, pb_position at)
{
    static pb_text compiled = {"__pycache__"};
    return (pb_file_entry){{from, at}, {to, at}, {&compiled, 1}, .mode = -1};
}

/* The shipped hooks come first, so that a site's file of the same name replaces one. */
static const pb_file_entries *list_files(const pb_build *build)
{
    const pb_texts *places = &build->recipe->hooks;
    pb_position at = places->items[0].at;
    pb_file_entries *files = PB_POOL_NEW(build->pool, pb_file_entries);
    pb_pool_own_field(build->pool, &files->items);
    PB_PUSH(*files, entry_for(platform_file(build, "primusbuild-node"), PB_NODE_PROGRAM, at));
    PB_PUSH(*files, entry_for(platform_file(build, "NOTICE"), PB_NODE_DATA "/NOTICE", at));
    PB_PUSH(*files, entry_for(own_file(build, "support"), PB_NODE_DATA "/support", at));
    PB_EACH (place, *places)
        if (!place->text)
            PB_PUSH(*files, entry_for(own_file(build, "hooks"), PB_NODE_DATA "/hooks", place->at));
    PB_EACH (place, *places)
        if (place->text)
            PB_PUSH(*files, entry_for(place->text, PB_NODE_DATA "/hooks", place->at));
    return files;
}

int pb_node_layers_add(pb_build *build, const pb_steps *packages)
{
    if (!build->recipe->hooks.count)
        return 0;
    PB_TRY(check_program(build));
    PB_EACH (component, build->shipped_components)
        PB_TRY(pb_rebuild_kit_add(*component, packages));
    PB_AUTO(pb_steps) below = {0};
    pb_steps_extend(&below, packages);
    pb_steps_extend(&below, &build->shipped_components);
    pb_files *files;
    PB_TRY(pb_files_add(build, "hooks:program", list_files(build), &below, NULL, &files));
    return pb_build_record_layer_add(build, &below);
}
