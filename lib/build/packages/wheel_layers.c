#include "build/packages/wheel_layers.h"

#include "build/packages/python_programs.h"
#include "build/packages/recipe_job.h"
#include "build/packages/wheel_fit.h"
#include "build/packages/wheel_part.h"
#include "build/prune.h"
#include "build/shared_cache.h"
#include "core/process.h"
#include "core/threads.h"
#include "source/url.h"

/* Docker takes 125 layers. Some are left for those who build on the image. */
enum { IMAGE_LAYERS = 120, OTHER_LAYERS_OF_IMAGE = 8, OTHER_LAYERS_OF_STEP = 3 };
enum { LARGE_WHEEL = 1 << 20, GROUPS = 8 };

typedef struct {
    json_t *entry;
    int64_t size;
    pb_step *part; /* if it has a layer to itself */
} wheel;

typedef struct {
    pb_step *step;
    json_t *layout, *for_pip;
    PB_LIST(wheel) wheels;
    size_t room;    /* for the layers of wheels */
    pb_steps parts; /* of wheels */
    pb_steps stack; /* the steps below, and then the parts that are settled */
} installation;

static void installation_release(installation *self)
{
    json_decref(self->for_pip);
    free(self->wheels.items);
    pb_steps_release(&self->parts);
    pb_steps_release(&self->stack);
}

static size_t has_pip(const pb_package_set *set)
{
    return set->pip.count || set->pip_requirements.count;
}

/* The layers that the image can spare are shared evenly between its pip steps. */
static size_t room_for_wheels(const pb_step *step)
{
    const pb_build *build = step->build;
    const pb_recipe *recipe = build->recipe;
    size_t taken =
        OTHER_LAYERS_OF_IMAGE + build->base->image.layers.count + build->base->steps.count;
    size_t sets = has_pip(&recipe->packages), rebuilds = 0;
    PB_EACH (component, recipe->components)
        rebuilds |= (*component)->rebuild;
    PB_EACH (component, recipe->shipped) {
        taken += 1 + ((*component)->packages.apt.count > 0) + 2 * (size_t)(*component)->rebuild;
        sets += has_pip(&(*component)->packages) +
                ((*component)->rebuild && has_pip(&(*component)->build_packages));
    }
    sets += rebuilds && has_pip(&recipe->build_packages);
    size_t share = (IMAGE_LAYERS - PB_MIN(taken, IMAGE_LAYERS)) / PB_MAX(sets, 1);
    size_t enough = json_array_size(pb_package_step_of(step)->files.list) + 2 * (size_t)GROUPS;
    return PB_MIN(share - PB_MIN(share, OTHER_LAYERS_OF_STEP), enough);
}

static int describe(pb_step *step)
{
    pb_step_input(step, "wheel_layers", "%s, at most %zu",
                  pb_compression_name(step->build->options->compression), room_for_wheels(step));
    return 0;
}

/* It takes half a second to ask pip, so its answer is kept for this stack and these variables. */
static json_t *ask_pip(pb_step *step)
{
    PB_AUTO_JSON json_t *question = json_pack("{s:i}", "layout", 1);
    const char *name;
    json_t *value;
    json_object_foreach (step->inputs, name, value)
        if (pb_after(name, PB_LAYER_INPUT) || pb_after(name, "env ") || pb_equal(name, "below"))
            json_object_set(question, name, value);
    pb_digest key = pb_json_digest(question);
    PB_AUTO_JSON json_t *answer = pb_store_get_record(&step->build->store, &key);
    if (answer)
        return PB_STEAL(answer);
    PB_AUTO(pb_job) job = {0};
    PB_AUTO_FREE char *inputs = NULL;
    if (pb_package_job_open(&job, step) < 0 || pb_python_programs_lend(&job, &inputs) < 0 ||
        !(answer = pb_python_program_in_job(&job, inputs, "pb_layout.py", question)))
        return NULL;
    return pb_store_put_record(&step->build->store, &key, answer) < 0 ? NULL : PB_STEAL(answer);
}

/* pip gives its own commands other names, and must stay in place for whatever it installs. */
static void sort_packages(installation *self)
{
    PB_JSON_EACH (entry, pb_package_step_of(self->step)->files.list) {
        PB_AUTO_FREE char *file = pb_url_file_name(pb_json_text(entry, "url"));
        if (self->layout && pb_ends_with(file, ".whl") && pb_json_text(entry, "sha256") &&
            !pb_equal(pb_json_text(entry, "name"), "pip"))
            PB_PUSH(self->wheels, (wheel){entry});
        else
            json_array_append(self->for_pip, entry);
    }
}

/* The part has printed its own error. Its layer must be here, since the whole has no source. */
static int obtain(pb_step *part)
{
    pb_layer layer;
    if (pb_step_identify(part) < 0)
        return -1;
    PB_AUTO(pb_strings) unused = {0};
    PB_TRY(pb_steps_unpack(&(pb_steps){&part, 1}, &unused));
    if (pb_record_layer(part->record, &layer))
        PB_TRY(pb_shared_cache_fetch(part, &layer));
    part->solver->policy->deliver(part);
    return 0;
}

static int add_on_top(installation *self, pb_step *part)
{
    PB_PUSH(self->stack, part);
    return obtain(part);
}

static int uninstall(pb_step *step)
{
    PB_AUTO(pb_job) job = {0};
    PB_TRY(pb_package_job_open(&job, step));
    PB_AUTO(pb_strings) argv = pb_split("python3 -m pip uninstall --yes --", " ");
    PB_JSON_EACH (name, step->detail)
        pb_strings_add(&argv, json_string_value(name));
    PB_TRY(pb_job_run(&job, "pip", (const char *const *)argv.items));
    return pb_job_commit(&job, &(pb_layer_rules){0});
}

static int install_with_pip(pb_step *step)
{
    PB_AUTO(pb_job) job = {0};
    pb_package_files files = pb_package_step_of(step->whole)->files;
    files.list = step->detail;
    PB_TRY(pb_package_files_fetch(&files, step));
    PB_TRY(pb_package_job_open(&job, step));
    PB_TRY(pb_pip_install(&job, step->detail));
    return pb_job_commit(&job, &(pb_layer_rules){0});
}

static void release_list(void *list)
{
    json_decref(list);
}

static int add_run_of_pip(installation *self, const char *name, const pb_step_kind *kind,
                          json_t *list)
{
    if (!json_array_size(list))
        return 0;
    pb_step *part = pb_step_new_part(self->step, name, kind, &self->stack);
    part->detail = json_incref(list);
    pb_step_input(part, "command", "%s %s", name, pb_json_digest(list).text);
    const char *input;
    json_t *value;
    json_object_foreach (self->step->inputs, input, value)
        if (pb_after(input, "env "))
            json_object_set(part->inputs, input, value);
    pb_step_input_prune(part);
    return add_on_top(self, part);
}

static int remove_old_versions(installation *self, const json_t *installed)
{
    static const pb_step_kind kind = {.make = uninstall, .release = release_list};
    PB_AUTO_JSON json_t *names = json_array();
    PB_EACH (one, self->wheels)
        PB_JSON_EACH (name, installed)
            if (json_equal(name, json_object_get(one->entry, "name")))
                json_array_append(names, name);
    return add_run_of_pip(self, "(uninstalled)", &kind, names);
}

static size_t group_count(const installation *self)
{
    return PB_MIN(GROUPS, (self->room + 1) / 2);
}

/* Only then does one wheel's place depend on the sizes of the others. */
static bool is_crowded(const installation *self)
{
    return self->wheels.count + group_count(self) > self->room;
}

/* A pin has no size. A wheel that some cache has a layer for is not downloaded to learn it. */
static int weigh(size_t index, void *context)
{
    installation *self = context;
    const pb_build *build = self->step->build;
    wheel *one = &self->wheels.items[index];
    PB_AUTO_JSON json_t *alone = json_pack("[O]", one->entry);
    one->part =
        pb_wheel_part_new(self->step, pb_json_text(one->entry, "name"), alone, self->layout);
    one->size = pb_package_size(build, one->entry);
    if (one->size < 0) {
        PB_TRY(pb_step_look_up(one->part));
        one->size = json_integer_value(pb_record_get(one->part->record, &pb_field_wheel_size));
    }
    if (!one->size) {
        PB_TRY(pb_package_download(&pb_package_step_of(self->step)->files, build, one->entry));
        one->size = pb_package_size(build, one->entry);
    }
    return one->size >= LARGE_WHEEL && !is_crowded(self) ? obtain(one->part) : 0;
}

/* Doubling the limit moves few wheels, and seldom, as a list grows. */
static int64_t smallest_alone(const installation *self)
{
    for (int64_t limit = LARGE_WHEEL;; limit *= 2) {
        size_t alone = 0;
        PB_EACH (one, self->wheels)
            alone += one->size >= limit;
        if (alone + group_count(self) <= self->room)
            return limit;
    }
}

/* A name decides its group, so a new package changes only one. */
static void arrange(installation *self)
{
    int64_t limit = smallest_alone(self);
    PB_AUTO_JSON json_t *groups = json_array();
    for (size_t i = 0; i < group_count(self); i++)
        json_array_append_new(groups, json_array());
    PB_EACH (one, self->wheels) {
        pb_digest hash = pb_digest_of_text(pb_json_text(one->entry, "name"));
        size_t number = strtoul(hash.text + strlen(hash.text) - 4, NULL, 16) % group_count(self);
        if (one->size >= limit)
            PB_PUSH(self->parts, one->part);
        else
            json_array_append(json_array_get(groups, number), one->entry);
    }
    PB_JSON_EACH (group, groups) {
        PB_AUTO_FREE char *name = pb_format("(small-%zu)", group_index + 1);
        if (json_array_size(group))
            PB_PUSH(self->parts, pb_wheel_part_new(self->step, name, group, self->layout));
    }
}

static int obtain_unsettled(size_t index, void *context)
{
    pb_step *part = ((installation *)context)->parts.items[index];
    return part->settled ? 0 : obtain(part);
}

static int stack_those_that_fit(installation *self)
{
    PB_AUTO(pb_strings) image = {0};
    PB_AUTO_JSON json_t *faults = json_object();
    PB_TRY(pb_steps_unpack(&self->stack, &image));
    PB_TRY(pb_wheel_fit_check(&image, &self->parts, faults));
    size_t before = self->stack.count;
    PB_EACH (part, self->parts) {
        const char *fault =
            pb_record_text((*part)->record, &pb_field_unfit) ?: pb_json_text(faults, (*part)->name);
        if (fault) {
            pb_say("%s: left to pip: %s", (*part)->name, fault);
            json_array_extend(self->for_pip, (json_t *)pb_wheel_part_wheels(*part));
        } else {
            PB_PUSH(self->stack, *part);
        }
    }
    size_t count = self->stack.count - before;
    return count ? add_on_top(self, pb_wheel_fit_folders_new(self->step, &self->stack, count)) : 0;
}

/* Half of the threads wait for the network or the disk. */
static int add_wheels(installation *self)
{
    int threads = PB_MIN(PB_MAX(2 * pb_core_count(), 8), 16);
    PB_TRY(pb_parallel_for(self->wheels.count, threads, weigh, self));
    arrange(self);
    PB_TRY(pb_parallel_for(self->parts.count, threads, obtain_unsettled, self));
    return stack_those_that_fit(self);
}

static void record_part(json_t *record, const pb_step *part)
{
    json_t *layer = json_deep_copy(pb_record_get(part->record, &pb_field_layer));
    pb_json_set_text(layer, "name", part->alias);
    json_array_append_new(pb_record_member(record, &pb_field_parts), layer);
    const pb_field *facts[] = {&pb_field_python, &pb_field_driver, &pb_field_left_out};
    for (size_t i = 0; i < PB_COUNT(facts); i++)
        json_object_set(record, facts[i]->name, pb_record_get(part->record, facts[i]));
    if (pb_record_get(part->record, &pb_field_pruned))
        json_object_update(pb_record_member(record, &pb_field_pruned),
                           pb_record_get(part->record, &pb_field_pruned));
}

static int install(pb_step *step)
{
    static const pb_step_kind by_pip = {.make = install_with_pip, .release = release_list};
    PB_AUTO_JSON json_t *answer = ask_pip(step);
    if (!answer)
        return -1;
    PB_AUTO(installation) self = {step, .for_pip = json_array(), .room = room_for_wheels(step)};
    self.layout = self.room ? json_object_get(answer, "layout") : NULL;
    if (!self.layout)
        pb_note("left to pip, in one layer: %s",
                pb_json_text(answer, "unfit") ?: "the image has no layers to spare");
    pb_steps_extend(&self.stack, &step->below);
    sort_packages(&self);
    if (self.wheels.count)
        PB_TRY(remove_old_versions(&self, json_object_get(answer, "uninstall"))
                   ?: add_wheels(&self));
    PB_TRY(add_run_of_pip(&self, "(by-pip)", &by_pip, self.for_pip));
    for (size_t i = step->below.count; i < self.stack.count; i++)
        record_part(step->record, self.stack.items[i]);
    return 0;
}

static int make(pb_step *step)
{
    pb_record_member(step->record, &pb_field_parts);
    return json_array_size(pb_package_step_of(step)->files.list) ? install(step) : 0;
}

bool pb_wheel_layers_must_keep_released(pb_step *step)
{
    pb_package_step *self = step->detail;
    if (step->build->options->dry || pb_package_step_fetch(step) == 0)
        return false;
    pb_say("%s: warning: %s\n  the single layer of the first release serves, so the image has the "
           "digest that it had then",
           step->name, pb_error_message());
    return self->keeps_released = true;
}

static bool outdated(const pb_step *step, const json_t *record)
{
    return !pb_record_get(record, &pb_field_parts) && !pb_package_step_of(step)->keeps_released;
}

const pb_step_kind pb_wheel_layers_kind = {describe,
                                           make,
                                           .fetch = pb_package_step_fetch,
                                           .outdated = outdated,
                                           .release = pb_package_step_release,
                                           .fetches_lazily = true};
