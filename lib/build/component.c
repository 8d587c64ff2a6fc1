#include "build/component.h"

#include "build/environment.h"
#include "core/process.h"
#include "core/progress.h"
#include "sandbox/stack.h"
#include "source/url.h"

static void pb_component_step_release(pb_component_step *self)
{
    pb_arch_list_release(&self->arch);
    pb_strings_release(&self->env);
    pb_script_release(&self->script);
}

static void release(void *detail)
{
    pb_component_step_release(detail);
}

static int describe(pb_step *step)
{
    return pb_sources_describe(&((pb_component_step *)step->detail)->sources, step);
}

static int fetch(pb_step *step)
{
    return pb_sources_fetch(&((pb_component_step *)step->detail)->sources, step->build);
}

/* The upper folder is not mounted yet, so what a mount would copy up is made by hand. */
static int make_kept_folder(const pb_sandbox *sandbox, const char *keep_at, char **dir)
{
    PB_AUTO_FREE char *resolved = NULL;
    free(pb_stack_find(&sandbox->stack, keep_at, &resolved));
    PB_AUTO(pb_strings) parts = pb_split(resolved, "/");
    PB_AUTO(pb_buffer) path = {0};
    pb_buffer_printf(&path, "%s", sandbox->upper);
    PB_EACH (part, parts) {
        pb_buffer_printf(&path, "/%s", *part);
        PB_AUTO_FREE char *old =
            pb_stack_find(&sandbox->stack, path.data + strlen(sandbox->upper), NULL);
        struct stat status = {.st_mode = S_IFDIR | 0755};
        if (old && (lstat(old, &status) < 0 || !S_ISDIR(status.st_mode)))
            return pb_fail("keep_at leads through %s, which is no folder in the image",
                           path.data + strlen(sandbox->upper));
        if (mkdir(path.data, 0) < 0 || chmod(path.data, status.st_mode & 07777) < 0)
            return pb_fail_errno("cannot make %s", path.data);
    }
    *dir = pb_buffer_take(&path);
    return 0;
}

/* Builds that start together share the cores. */
static int share_of_cores(const pb_build *build)
{
    int running = PB_MAX(build->components_running, 1);
    return (pb_core_count() + running - 1) / running;
}

static int prepare(pb_step *step, pb_job *job, bool despite_patches)
{
    const pb_component_step *self = step->detail;
    const pb_component *component = self->component;
    const char *inside =
        component->keep_at.text ?: pb_build_text(step->build, PB_INSIDE "/build/%s", step->name);
    PB_AUTO_FREE char *dir = NULL;
    if (component->keep_at.text)
        PB_TRY(make_kept_folder(&job->sandbox, inside, &dir));
    else
        dir = pb_path_join(job->sandbox.own, pb_after(inside, PB_INSIDE "/"));
    PB_TRY(pb_sources_write(&self->sources, job, dir));
    if (pb_sources_patch(&self->sources, job, dir) < 0) {
        if (!despite_patches)
            return -1;
        pb_error_attribute(step->name);
        pb_error_report();
    }
    const char *subdir = component->subdir.text ?: "";
    PB_AUTO_FREE char *start = pb_path_join(dir, subdir);
    if (!pb_is_directory(start))
        return pb_fail("subdir is \"%s\", but the source has no such folder", subdir),
               pb_hint_place(component->subdir.at);
    job->dir = pb_pool_own(step->build->pool, pb_path_join(inside, subdir));
    pb_strings_release(&job->env);
    pb_strings_extend(&job->env, (const char *const *)self->env.items);
    PB_AUTO_FREE char *share = pb_format("%d", share_of_cores(step->build));
    if (!pb_env_get(&job->env, "JOBS"))
        pb_env_set(&job->env, "JOBS", share);
    if (!component->network)
        return 0;
    if (pb_getenv("PIP_INDEX_URL") && !pb_env_get(&job->env, "PIP_INDEX_URL"))
        pb_env_set(&job->env, "PIP_INDEX_URL", getenv("PIP_INDEX_URL"));
    return pb_job_connect(job);
}

static int remove_packages(pb_job *job, const char *command, const pb_texts *names)
{
    PB_AUTO(pb_strings) argv = pb_split(command, " ");
    PB_EACH (name, *names)
        pb_strings_add(&argv, name->text);
    PB_AUTO(pb_buffer) output = {0};
    job->capture = &output;
    int result = names->count ? pb_job_run(job, "remove", (const char *const *)argv.items) : 0;
    job->capture = NULL;
    PB_AUTO(pb_strings) lines = pb_split(pb_buffer_text(&output), "\n");
    PB_EACH (line, lines)
        if (strstr(*line, "is not installed") || strstr(*line, "isn't installed"))
            pb_note("remove: %s", *line);
    return result;
}

static int apply_removals(const pb_component *component, pb_job *job)
{
    PB_TRY(remove_packages(job, "python3 -m pip uninstall --yes --", &component->remove.pip));
    return remove_packages(job, "dpkg --purge --force-depends --", &component->remove.apt);
}

static int enter(pb_step *step, pb_job *job)
{
    PB_TRY(prepare(step, job, true));
    return apply_removals(((pb_component_step *)step->detail)->component, job);
}

static int hint_how_to_enter(const pb_step *step)
{
    const pb_build_options *options = step->build->options;
    PB_AUTO(pb_strings) words = {0};
    pb_strings_extend(&words, PB_ARGV("primusbuild", "run", "--recipe", options->recipe));
    PB_EACH (set, options->sets)
        pb_strings_extend(&words, PB_ARGV("--set", *set));
    if (options->arch)
        pb_strings_extend(&words, PB_ARGV("--arch", options->arch));
    if (options->cache_dir)
        pb_strings_extend(&words, PB_ARGV("--cache-dir", options->cache_dir));
    pb_strings_extend(&words, PB_ARGV("--step", step->name, "--", "sh"));
    PB_EACH (word, words) {
        PB_AUTO_FREE char *plain = *word;
        size_t name = strcspn(plain, "=") + (strchr(plain, '=') != NULL);
        PB_AUTO_FREE char *value = pb_url_redact(plain + name);
        PB_AUTO_FREE char *shown = pb_format("%.*s%s", (int)name, plain, value);
        *word = pb_shell_quote(shown);
    }
    PB_AUTO_FREE char *command = pb_strings_join(&words, " ");
    return pb_hint("to open its environment: %s", command);
}

static bool wanted_the_network(const char *log)
{
    return strcasestr(log, "name resolution") || strcasestr(log, "resolve host") ||
           strcasestr(log, "failure resolving") || strcasestr(log, "Network is unreachable");
}

static int build_in(pb_step *step, pb_job *job)
{
    const pb_component_step *self = step->detail;
    const pb_component *component = self->component;
    PB_TRY(pb_job_open(job, step, &step->below));
    PB_TRY(prepare(step, job, false));
    if (apply_removals(component, job) < 0 || pb_script_run(&self->script, job) < 0) {
        if (!component->network && wanted_the_network(pb_error_message()))
            (void)pb_hint("a step has no network: add what it downloads as a source or a package, "
                          "or set `network: true`");
        return hint_how_to_enter(step);
    }
    return pb_job_commit(job, &(pb_layer_rules){.component = true, .owner = component->owner});
}

static int make(pb_step *step)
{
    const pb_component *component = ((pb_component_step *)step->detail)->component;
    if (!component->sources.count && !component->pre.count && !component->run.count &&
        !component->post.count && !component->keep_at.text && !component->remove.apt.count &&
        !component->remove.pip.count)
        return 0;
    PB_AUTO(pb_job) job = {0};
    step->build->components_running++;
    int result = build_in(step, &job);
    step->build->components_running--;
    if (result == 0 && !json_object_get(step->record, "layer") && component->run.count)
        pb_warn("it changed nothing in the image; install under $PREFIX, or set keep_at");
    return result;
}

static int expand(pb_component_step *self, pb_step *step)
{
    const pb_build *build = step->build;
    const pb_component *component = self->component;
    PB_TRY(pb_component_arch(build, component, &self->arch));
    self->env = pb_environment_for_steps(build);
    pb_arch_list_export(&self->arch, &self->env);
    PB_TRY(pb_environment_apply(build, &self->arch, &build->recipe->build_env, &self->env));
    PB_TRY(pb_environment_apply_exports(build, &component->needs, &self->env));
    PB_TRY(pb_environment_apply(build, &self->arch, &component->env, &self->env));
    pb_step_input_env(step, &self->env);
    return pb_script_describe(&self->script, component, &self->arch, step);
}

int pb_component_check(pb_build *build, const pb_component *component)
{
    PB_AUTO_FREE char *kept = pb_path_inside(component->keep_at.text ?: "/opt");
    PB_AUTO(pb_strings) mounted = pb_split("tmp proc sys dev" PB_INSIDE, " /");
    kept[strcspn(kept, "/")] = '\0';
    if (!*kept || pb_strings_has(&mounted, kept))
        return pb_fail_at(component->keep_at.at,
                          "/%s cannot keep a source; choose a folder such as /opt/%s", kept,
                          component->name.text);
    PB_AUTO_JSON json_t *unused = json_object();
    PB_AUTO(pb_component_step) trial = {component};
    return expand(&trial, &(pb_step){build, .inputs = unused});
}

static int add_packages(pb_build *build, const pb_component *component, pb_package_chain *chain)
{
    const char *name = component->name.text;
    for (size_t i = 0; i <= component->needs.count; i++) {
        const pb_component *other =
            i < component->needs.count ? component->needs.items[i] : component;
        const char *label = pb_build_text(build, "%s:packages-of-%s", name, other->name.text);
        PB_TRY(pb_packages_add(build, chain,
                               &(pb_package_order){&other->packages, other->name.text, label}));
    }
    const char *label = pb_build_text(build, "%s:build_packages", name);
    return pb_packages_add(build, chain,
                           &(pb_package_order){&component->build_packages, name, label});
}

static void describe_settings(const pb_component *component, pb_step *step)
{
    pb_step_input(step, "its name", "%s", step->name);
    pb_step_input(step, "the owner", "%u:%u", component->owner.uid, component->owner.gid);
    pb_step_input(step, "subdir", "%s", component->subdir.text ?: "");
    pb_step_input(step, "keep_at", "%s", component->keep_at.text ?: "");
    pb_step_input(step, "network", "%s", component->network ? "true" : "false");
    PB_AUTO(pb_buffer) removed = {0};
    PB_EACH (name, component->remove.apt)
        pb_buffer_printf(&removed, "apt:%s ", name->text);
    PB_EACH (name, component->remove.pip)
        pb_buffer_printf(&removed, "pip:%s ", name->text);
    pb_step_input(step, "remove", "%s", pb_buffer_text(&removed));
}

int pb_component_add(pb_build *build, const pb_source_set *sources, const pb_package_chain *tools)
{
    static const pb_step_kind kind = {describe, make, .fetch = fetch, .enter = enter,
                                      .release = release};
    const pb_component *component = sources->component;
    PB_AUTO(pb_package_chain) chain = pb_package_chain_copy(tools);
    PB_TRY(add_packages(build, component, &chain));
    if (pb_packages_check_versions(build, &chain) < 0)
        return pb_error_attribute(component->name.text);
    PB_EACH (need, component->needs)
        PB_PUSH(chain.steps, build->components.items[(*need)->index]);
    pb_step *step = pb_step_new(build, component->name.text, &kind, &chain.steps, true);
    pb_component_step *self = step->detail = PB_POOL_NEW(build->pool, pb_component_step);
    *self = (pb_component_step){component, *sources};
    PB_PUSH(build->components, step);
    describe_settings(component, step);
    return expand(self, step);
}
