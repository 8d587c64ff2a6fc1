#include "build/packages/packages.h"

#include "build/environment.h"
#include "build/packages/recipe_runner.h"
#include "build/packages/wheel_layers.h"
#include "build/prune.h"
#include "core/progress.h"
#include "sandbox/ids.h"
#include "sandbox/stack.h"

pb_package_chain pb_package_chain_copy(const pb_package_chain *chain)
{
    pb_package_chain copy = {.pin_id = chain->pin_id};
    pb_steps_extend(&copy.steps, &chain->steps);
    return copy;
}

void pb_package_chain_release(pb_package_chain *chain)
{
    pb_steps_release(&chain->steps);
}

void pb_package_step_release(void *detail)
{
    pb_package_step *self = detail;
    pb_package_files_release(&self->files);
    json_decref(self->wants);
}

int pb_package_step_fetch(pb_step *step)
{
    return pb_package_files_fetch(&pb_package_step_of(step)->files, step);
}

/* pip may compile, and apt never does. */
static int apply_build_env(const pb_step *step, pb_strings *env)
{
    const pb_build *build = step->build;
    if (pb_package_step_of(step->parent ?: step)->manager != &pb_pip)
        return 0;
    return pb_environment_apply(build, &build->arch, &build->recipe->build_env, env);
}

int pb_package_runner_open(pb_runner *runner, pb_step *step)
{
    PB_TRY(pb_runner_open(runner, step, &step->below));
    return apply_build_env(step, &runner->env);
}

static int make(pb_step *step)
{
    const pb_package_step *self = step->detail;
    PB_AUTO(pb_runner) runner = {0};
    PB_TRY(pb_package_runner_open(&runner, step));
    if (json_array_size(self->files.list))
        PB_TRY(self->manager->install(&runner));
    return pb_runner_commit(&runner, &(pb_layer_rules){0});
}

static const pb_step_kind kind = {
    .make = make, .fetch = pb_package_step_fetch, .release = pb_package_step_release};

const pb_package_step *pb_package_step_of(const pb_step *step)
{
    return step->kind == &kind || step->kind == &pb_wheel_layers_kind ? step->detail : NULL;
}

static char *request_line(const pb_package *package)
{
    const char *unless = package->unless.text;
    return pb_format("%s%s%s", package->name.text, unless ? " unless " : "", unless ?: "");
}

/* Returns the versions to prefer: those of the outdated pin, except where the recipe has changed.
 * Build packages also prefer the versions that ship. */
static json_t *versions_to_keep(const pb_step *step)
{
    const pb_package_step *self = step->detail;
    const json_t *previous = self->previous;
    json_t *versions = json_object();
    PB_JSON_EACH (package, json_object_get(previous, "packages"))
        json_object_set(versions, pb_json_text(package, "name"),
                        json_object_get(package, "version"));
    PB_AUTO(pb_strings)
    old_lines = pb_json_to_strings(json_object_get(json_object_get(previous, "for"), "packages"));
    PB_EACH (package, *self->manager->packages(self->set)) {
        PB_AUTO_FREE char *line = request_line(package);
        PB_AUTO_FREE char *name = self->manager->package_name(package->name.text);
        if (!pb_strings_has(&old_lines, line))
            json_object_del(versions, name);
    }
    /* Debian's packages of one source have one version, and depend on each other's. */
    PB_AUTO_JSON json_t *moving = pb_lock_packages_to_update(step->build->lock, previous);
    PB_JSON_EACH (moved, moving)
        PB_JSON_EACH (package, json_object_get(previous, "packages"))
            if (package == moved ||
                (self->manager == &pb_apt && json_equal(json_object_get(package, "version"),
                                                        json_object_get(moved, "version"))))
                json_object_del(versions, pb_json_text(package, "name"));
    if (!step->ships)
        json_object_update(versions,
                           json_object_get(step->build->shipped_versions, self->manager->name));
    return versions;
}

int pb_packages_try_keeping(pb_runner *runner, const char *const *argv, json_t *versions,
                            int (*keep)(const pb_runner *runner, json_t *versions),
                            pb_buffer *output)
{
    PB_TRY(keep(runner, versions));
    runner->capture = output;
    int status = pb_runner_try(runner, argv);
    runner->capture = NULL;
    if (status <= 0 || !json_object_size(versions))
        return status;
    pb_buffer_release(output);
    json_object_clear(versions);
    status = pb_packages_try_keeping(runner, argv, versions, keep, output);
    if (status == 0)
        pb_warn("the versions that were pinned before do not fit the new list, so all were chosen "
                "afresh");
    return status;
}

/* Returns 1 if the layers below have what an entry's `unless` names, else 0, or -1. */
static int is_provided(pb_runner *runner, const char *unless)
{
    const char *module = pb_after(unless, PB_UNLESS_PYTHON);
    return module ? pb_runner_has_module(runner, module)
                  : pb_stack_has(&runner->sandbox.stack, unless);
}

/* Returns the set's first entry for this manager, or NULL. */
static const pb_text *first_entry(const pb_package_manager *manager, const pb_package_set *set)
{
    if (manager->packages(set)->count)
        return &manager->packages(set)->items[0].name;
    return manager == &pb_pip && set->pip_requirements.count ? set->pip_requirements.items : NULL;
}

static int resolve(pb_step *step, json_t *list)
{
    const pb_package_step *self = step->detail;
    PB_TRY(pb_build_require_online(step->build, step->name));
    PB_AUTO(pb_runner) runner = {0};
    PB_TRY(pb_package_runner_open(&runner, step));
    PB_AUTO(pb_strings) names = {0};
    PB_EACH (package, *self->manager->packages(self->set)) {
        int provided = package->unless.text ? is_provided(&runner, package->unless.text) : 0;
        PB_TRY(provided);
        if (!provided)
            pb_strings_add(&names, package->name.text);
    }
    if (!names.count && !self->wants)
        return 0;
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, step->name, "choosing versions");
    pb_task_announce(&task);
    PB_TRY(pb_runner_enable_network(&runner));
    PB_AUTO_JSON json_t *versions = versions_to_keep(step);
    if (self->manager->resolve(&runner, &names, versions, list) < 0)
        return pb_hint_place(first_entry(self->manager, self->set)->at);
    return 0;
}

static int find_pin(pb_step *step, const pb_digest *over, const json_t **pin)
{
    pb_package_step *self = step->detail;
    pb_build *build = step->build;
    PB_AUTO(pb_strings) lines = {0};
    PB_EACH (package, *self->manager->packages(self->set))
        pb_strings_take(&lines, request_line(package));
    pb_strings_sort(&lines);
    PB_AUTO_JSON json_t *request = json_pack("{s:s, s:s, s:o}", "kind", step->name, "over",
                                             over->text, "packages", pb_json_from_strings(&lines));
    PB_TRY(self->manager->describe(step, request));
    PB_TRY(pb_lock_find(build->lock, self->files.owner, request, pin));
    if (*pin || build->options->dry)
        return 0;
    PB_AUTO_JSON json_t *list = json_array();
    self->previous = pb_lock_previous(build->lock, self->files.owner, request);
    PB_TRY(resolve(step, list));
    *pin =
        pb_lock_add(build->lock, self->files.owner, request, json_pack("{s:O}", "packages", list));
    return 0;
}

static void add_those_with_a_version(const pb_package_step *self, json_t *names)
{
    PB_JSON_EACH (want, json_object_get(self->wants, "requirements")) {
        PB_AUTO_FREE char *name = self->manager->package_name(pb_json_text(want, "text"));
        if (strpbrk(pb_json_text(want, "text"), "=<>"))
            json_object_set_new(names, name, json_true());
    }
    PB_EACH (package, *self->manager->packages(self->set)) {
        PB_AUTO_FREE char *name = self->manager->package_name(package->name.text);
        if (strpbrk(package->name.text, "=<>"))
            json_object_set_new(names, name, json_true());
    }
}

static void note_shipped_versions(const pb_step *step)
{
    const pb_package_step *self = step->detail;
    json_t *shipped =
        pb_json_member(step->build->shipped_versions, self->manager->name, json_object());
    PB_JSON_EACH (package, self->files.list)
        pb_json_set_text(shipped, pb_json_text(package, "name"), pb_json_text(package, "version"));
}

int pb_packages_check_versions(const pb_build *build, const pb_package_chain *chain)
{
    PB_AUTO_JSON json_t *covered = json_object();
    for (size_t i = chain->steps.count; *chain->pin_id.text && i--;) {
        const pb_package_step *self = pb_package_step_of(chain->steps.items[i]);
        if (!self)
            continue;
        const json_t *shipped = json_object_get(build->shipped_versions, self->manager->name);
        json_t *above = pb_json_member(covered, self->manager->name, json_object());
        if (strstr(chain->steps.items[i]->name, "build_packages:"))
            add_those_with_a_version(self, above);
        PB_JSON_EACH (package, self->files.list) {
            const char *name = pb_json_text(package, "name"),
                       *version = pb_json_text(package, "version");
            const char *other = pb_json_text(shipped, name) ?: version;
            if (!json_object_get(above, name) && !pb_equal(other, version))
                return pb_fail("this would build with %s %s, and the image ships %s", name, version,
                               other),
                       pb_hint(
                           "move all pins together with `primusbuild lock --update`, ask for one "
                           "version in both places,\nor, if this is meant, name the version under "
                           "build_packages");
            json_object_set_new(above, name, json_true());
        }
    }
    return 0;
}

static pb_step *find_twin(const pb_build *build, const pb_package_chain *chain,
                          const pb_package_set *set, const pb_package_manager *manager)
{
    PB_EACH (step, build->steps) {
        const pb_package_step *other = pb_package_step_of(*step);
        const pb_steps *below = &(*step)->below;
        if (other && other->set == set && other->manager == manager &&
            below->count == chain->steps.count &&
            below->items[below->count - 1] == chain->steps.items[below->count - 1])
            return *step;
    }
    return NULL;
}

static int add_step(pb_build *build, pb_package_chain *chain, const pb_package_options *options,
                    const pb_package_manager *manager, pb_step **result)
{
    const char *name = pb_build_text(build, "%s:%s", options->label, manager->name);
    pb_step *step = *result = pb_step_new(
        build, name, manager == &pb_pip && options->ships ? &pb_wheel_layers_kind : &kind,
        &chain->steps, options->ships);
    pb_package_step *self = step->detail = PB_POOL_NEW(build->pool, pb_package_step);
    *self = (pb_package_step){manager, options->set, {options->owner}};
    pb_step_input(step, "purpose", "%s", options->ships ? "shipping" : "building");
    PB_AUTO(pb_strings) env = pb_environment_for_steps(build);
    PB_TRY(apply_build_env(step, &env));
    pb_step_input_env(step, &env);
    pb_step_input_prune(step);
    const json_t *pin = NULL;
    if (*chain->pin_id.text)
        PB_TRY(find_pin(step, &chain->pin_id, &pin));
    if ((step->unpinned = !pin))
        return 0;
    self->pin_id = chain->pin_id;
    PB_TRY(pb_package_files_adopt(&self->files, pin, step, &self->pin_id));
    if (step->ships)
        note_shipped_versions(step);
    return 0;
}

int pb_packages_add(pb_build *build, pb_package_chain *chain, const pb_package_options *options)
{
    static const pb_package_manager *const managers[] = {&pb_apt, &pb_pip};
    for (size_t i = 0; i < PB_COUNT(managers); i++) {
        if (!first_entry(managers[i], options->set) ||
            (options->omits_pip && managers[i] == &pb_pip))
            continue;
        pb_step *step = find_twin(build, chain, options->set, managers[i]);
        if (!step && add_step(build, chain, options, managers[i], &step) < 0) {
            step->status = *pb_error_message() ? PB_FAILED : PB_SKIPPED;
            return pb_error_attribute(step->name);
        }
        PB_PUSH(chain->steps, step);
        chain->pin_id = pb_package_step_of(step)->pin_id;
    }
    return 0;
}
