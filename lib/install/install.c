#include "install/install.h"

#include "build/component/host.h"
#include "core/progress.h"
#include "install/modulefile.h"

static pb_digest content_of(const pb_build *build)
{
    pb_hasher hasher = {0};
    PB_EACH (step, build->components)
        pb_hasher_printf(&hasher, "%s", (*step)->id.text);
    return pb_hasher_finish(&hasher);
}

static void add_names(const pb_package_set *set, pb_strings *names)
{
    PB_EACH (package, set->apt)
        pb_strings_add(names, package->name.text);
    PB_EACH (package, set->pip)
        pb_strings_add(names, package->name.text);
    PB_EACH (file, set->pip_requirements)
        pb_strings_add(names, file->text);
}

static void warn_of_what_only_images_get(const pb_recipe *recipe)
{
    PB_AUTO(pb_strings) names = {0};
    add_names(&recipe->packages, &names);
    add_names(&recipe->build_packages, &names);
    bool removes = false;
    PB_EACH (component, recipe->components) {
        add_names(&(*component)->packages, &names);
        add_names(&(*component)->build_packages, &names);
        removes |= (*component)->remove.apt.count || (*component)->remove.pip.count;
    }
    PB_AUTO_FREE char *list = pb_strings_join(&names, ", ");
    if (names.count)
        pb_warn("no package is installed on a host, which must have what these bring: %s", list);
    if (recipe->files.count || recipe->hooks.count || recipe->plans.count || removes)
        pb_warn("`files`, `hooks`, `plans` and `remove` apply only to images, and are left out");
}

/* The prefix is part of every command and key, so each slot needs its own pb_build. */
static int open_slot(const pb_prefix *prefix, pb_build_options *options, pb_build **build)
{
    options->installed_at = prefix->dir;
    options->lock.only_sources = true;
    options->prefix = prefix->live ?: prefix->spare;
    PB_TRY(pb_build_open(options, build));
    if (!prefix->live)
        return 0;
    const char *name = pb_json_text(prefix->state, "name") ?: (*build)->recipe->name.text;
    if (!pb_equal(name, (*build)->recipe->name.text))
        return pb_fail_usage("%s holds %s; give each recipe a prefix of its own", prefix->dir,
                             name);
    bool current;
    PB_TRY(pb_host_is_current(*build, &current));
    if (current && pb_equal(content_of(*build).text, pb_json_text(prefix->state, "content")))
        return 0;
    pb_build_free(*build);
    options->prefix = prefix->spare;
    options->lock.frozen = true; /* the first build has just written it */
    return pb_build_open(options, build);
}

int pb_install(const pb_prefix *prefix, pb_build_options *options, pb_build **result)
{
    PB_TRY(open_slot(prefix, options, result));
    pb_build *build = *result;
    const char *name = build->recipe->name.text;
    if (!build->components.count)
        return pb_fail_usage("%s has no component to install", build->recipe->path);
    warn_of_what_only_images_get(build->recipe);
    PB_TRY(pb_build_schedule(build));
    if (options->prefix != prefix->live)
        PB_TRY(pb_host_prune(build, &build->components));
    PB_AUTO(pb_modulefile) module = {0};
    PB_TRY(pb_modulefile_compose(&module, build, prefix->dir));
    pb_digest content = content_of(build);
    PB_TRY(pb_prefix_publish(prefix, options->prefix, name, &content));
    PB_TRY(pb_modulefile_write(&module, prefix->dir, name));
    PB_AUTO_FREE char *folder = pb_path_join(prefix->dir, "modulefiles");
    PB_AUTO_FREE char *quoted = pb_shell_quote(folder);
    pb_say("install: to use it: module use %s && module load %s", quoted, name);
    return 0;
}
