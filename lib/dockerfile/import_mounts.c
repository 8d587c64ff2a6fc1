/* RUN --mount. A step cannot mount, so the files are put there before its command, and taken away
 * after it. */
#include "dockerfile/import_context.h"

typedef struct {
    const char *type, *target, *source, *from, *id, *env, *uid, *gid, *mode, *required;
    /* Shell words for where the hidden files wait, and a cache for its next mount. */
    const char *spare, *keep_at;
} mount;

/* Returns false, with a note, for an option that it does not know. */
static bool read_options(pb_importing *self, const char *text, mount *options)
{
    const struct {
        const char *names, **value;
    } known[] = {
        {"type", &options->type},
        {"target dst destination", &options->target},
        {"source src", &options->source},
        {"from", &options->from},
        {"id", &options->id},
        {"env", &options->env},
        {"uid", &options->uid},
        {"gid", &options->gid},
        {"mode", &options->mode},
        {"required", &options->required},
        {"ro readonly rw readwrite sharing size", NULL},
    };
    PB_AUTO(pb_strings) fields = pb_split(text, ",");
    PB_EACH (field, fields) {
        char *value = *field, *name = strsep(&value, "=");
        size_t i = 0;
        while (i < PB_COUNT(known) && !pb_is_among(name, known[i].names))
            i++;
        if (i == PB_COUNT(known))
            return pb_importing_note(self, true, "a mount with the option %s is left out", name),
                   false;
        if (known[i].value)
            *known[i].value = pb_importing_text(self, value ?: "");
    }
    return true;
}

/* `from` is a shell word, or NULL for an empty folder. */
static void put(pb_importing *self, pb_import_step *step, mount *options, const char *from)
{
    const char *spare = options->spare = TEXT(PB_SOURCES "/%s", pb_importing_part(self)),
               *target = WORD(options->target);
    pb_import_step_run(self, step, "docker_mount %s %s %s", target, spare, from ?: "''");
    if (options->uid || options->gid)
        pb_import_step_run(self, step, "chown %s %s",
                           WORD(TEXT("%s:%s", options->uid ?: "0", options->gid ?: "0")), target);
    if (options->mode)
        pb_import_step_run(self, step, "chmod -- %s %s", WORD(options->mode), target);
    json_array_insert_new(step->after, 0,
                          json_string(TEXT("docker_unmount %s%s%s", spare,
                                           options->keep_at ? " " : "", options->keep_at ?: "")));
}

static void mount_secret(pb_importing *self, pb_import_step *step, mount *options)
{
    const char *id = options->id ?: options->source ?: pb_path_name(options->target ?: "");
    const char *path = TEXT("/run/secrets/%s", id);
    pb_import_step_add(step, "secrets", LITERAL(id));
    if (!options->required || pb_equal(options->required, "false"))
        pb_importing_note(self, false, "the recipe does not build without the secret %s", id);
    if (options->env && pb_is_variable_name(options->env))
        step->command =
            TEXT("%s%s=$(cat %s && echo .) && export %s=\"${%s%%.}\" || exit\n",
                 step->command ?: "", options->env, WORD(path), options->env, options->env);
    else if (options->env)
        pb_importing_note(self, true, "a recipe cannot set a variable named %s", options->env);
    if (options->target && !pb_equal(options->target, path)) {
        options->mode = options->mode ?: "400";
        put(self, step, options, TEXT("\"$(readlink -f %s)\"", WORD(path)));
    } else if (options->uid || options->gid || options->mode) {
        pb_importing_note(self, false, "the secret %s is root's, whatever its uid, gid and mode",
                          id);
    }
}

static void mount_files(pb_importing *self, pb_import_step *step, mount *options)
{
    const char *source = options->source ?: "", *from;
    if (options->from) {
        from = pb_importing_take_from_stage(self, step, options->from,
                                            pb_importing_literal_pattern(self, source));
        from = from ? TEXT("%s\"$(head -n 1 %s/.matches)\"", from, from) : NULL;
    } else if (pb_importing_host_path(self, source, NULL)) {
        from = pb_importing_local(self, step, source, options->target, &(pb_strings){0});
        struct stat top;
        if (from && stat(pb_importing_host_path(self, source, NULL), &top) == 0 &&
            S_ISDIR(top.st_mode) && (top.st_mode & 07777) != 0755)
            pb_import_step_run(self, step, "chmod %o %s", top.st_mode & 07777, from);
    } else {
        return pb_importing_note(self, true, "there is no %s in %s, or .dockerignore leaves it out",
                                 source, self->context);
    }
    if (from)
        put(self, step, options, from);
}

/* A known tool's cache only saves time. Any other cache may carry results from one RUN to the next,
 * so those instructions share a component. */
static void mount_cache(pb_importing *self, pb_import_step *step, mount *options)
{
    pb_import_chain *chain = self->chain;
    /* BuildKit keeps a cache for each owner and mode. */
    const char *target = options->target;
    const char *id = TEXT("%s %s %s %s", options->id ?: target, options->uid ?: "",
                          options->gid ?: "", options->mode ?: "");
    if (pb_is_among(target,
                    "/var/cache/apt /var/cache/apt/archives /var/lib/apt /var/lib/apt/lists"))
        return;
    bool is_of_a_tool = strstr(target, "/.cache") || strstr(target, "ccache") ||
                        pb_after(target, "/var/cache/") ||
                        pb_is_among(pb_path_name(target), "pip uv pkgs .npm registry mod");
    if (is_of_a_tool && !options->from)
        return put(self, step, options, NULL);
    const json_t *here = json_object_get(chain->caches, id),
                 *anywhere = json_object_get(self->caches, id);
    if (!here && anywhere && json_integer_value(anywhere) != step->line)
        pb_importing_note(self, false, "the cache at %s starts without what line %d leaves in it",
                          target, (int)json_integer_value(anywhere));
    if (!anywhere)
        json_object_set_new(self->caches, id, json_integer(step->line));
    if (here)
        pb_import_step_join(self, step, json_integer_value(here));
    else
        json_object_set_new(chain->caches, id, json_integer((json_int_t)chain->steps.count));
    pb_digest name = pb_digest_of_text(id);
    options->keep_at = TEXT(PB_SOURCES "/cache-%.8s", pb_digest_hex(&name));
    if (options->from && !here)
        mount_files(self, step, options);
    else
        put(self, step, options, options->keep_at);
}

static void add_mount(pb_importing *self, pb_import_step *step, mount *options)
{
    const char *target = options->target;
    if (pb_equal(options->type, "secret"))
        return mount_secret(self, step, options);
    if (!pb_is_among(options->type, "bind cache tmpfs") || !target)
        return pb_importing_note(self, true, "a mount of type %s%s is left out", options->type,
                                 target || pb_equal(options->type, "ssh") ? ""
                                                                          : " without a target");
    /* What a step writes to these does not ship anyway. */
    if (!pb_equal(options->type, "bind") && !options->from && pb_is_among(target, "/tmp /dev/shm"))
        return;
    if (pb_is_among(target, "/ /tmp /bin /lib /lib64 /usr /usr/bin /usr/lib /etc /run") ||
        pb_path_within(target, "/dev") || pb_path_within(target, "/proc") ||
        pb_path_within(target, "/sys"))
        return pb_importing_note(self, true,
                                 "a mount at %s is left out; choose a folder of its own", target);
    if (pb_equal(options->type, "cache"))
        return mount_cache(self, step, options);
    if (pb_equal(options->type, "bind"))
        return mount_files(self, step, options);
    put(self, step, options, NULL);
    /* A tmpfs takes the mode of the folder that it hides. */
    pb_import_step_run(self, step, "chmod \"$(stat -c %%a %s/hidden 2>/dev/null || echo 1777)\" %s",
                       options->spare, WORD(target));
}

static int by_target(const void *a, const void *b)
{
    return strcmp(((const mount *)a)->target ?: "", ((const mount *)b)->target ?: "");
}

void pb_importing_mounts(pb_importing *self, pb_import_step *step)
{
    PB_AUTO_FREE mount *mounts = pb_alloc(self->at->flags.count * sizeof *mounts);
    size_t count = 0;
    PB_EACH (flag, self->at->flags) {
        mount options = {"bind"};
        if (!pb_after(*flag, "mount=") || !read_options(self, pb_after(*flag, "mount="), &options))
            continue;
        if (options.target)
            options.target = pb_importing_path(self, self->chain->workdir, options.target);
        mounts[count++] = options;
    }
    /* One mount may be inside another, so parents come first. */
    qsort(mounts, count, sizeof *mounts, by_target);
    for (size_t i = 0; i < count; i++)
        add_mount(self, step, &mounts[i]);
}
