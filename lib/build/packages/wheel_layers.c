#include "build/packages/wheel_layers.h"

#include "build/packages/python_programs.h"
#include "build/packages/recipe_runner.h"
#include "build/packages/wheel_conflicts.h"
#include "build/packages/wheel_grouping.h"
#include "build/packages/wheel_part.h"
#include "build/prune.h"
#include "core/progress.h"
#include "source/url.h"

typedef struct {
    pb_step *step;
    json_t *layout, *wheels, *for_pip;
    pb_steps parts; /* of wheels */
    pb_steps stack; /* the steps below, and then the parts that are settled */
} installation;

static void installation_release(installation *self)
{
    json_decref(self->for_pip);
    json_decref(self->wheels);
    pb_steps_release(&self->parts);
    pb_steps_release(&self->stack);
}

static int describe(pb_step *step)
{
    pb_step_input(step, "wheel_layers", "%s, at most %zu layers",
                  pb_compression_name(step->build->options->compression),
                  pb_wheel_layer_budget(step));
    return 0;
}

/* Asking pip takes half a second, so its answer is cached for these layers and variables. */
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
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, NULL, "asking pip where it installs");
    PB_AUTO(pb_runner) runner = {0};
    PB_AUTO_FREE char *inputs = NULL;
    if (pb_package_runner_open(&runner, step) < 0 ||
        pb_python_programs_mount(&runner, &inputs) < 0 ||
        !(answer = pb_python_program_in_sandbox(&runner, inputs, "pb_layout.py", question)))
        return NULL;
    return pb_store_put_record(&step->build->store, &key, answer) < 0 ? NULL : PB_STEAL(answer);
}

/* pip itself gets no wheel layer: it names its own commands specially, and must stay usable. */
static void sort_packages(installation *self)
{
    PB_JSON_EACH (entry, pb_package_step_of(self->step)->files.list) {
        PB_AUTO_FREE char *file = pb_url_file_name(pb_json_text(entry, "url"));
        if (self->layout && pb_ends_with(file, ".whl") && pb_json_text(entry, "sha256") &&
            !pb_equal(pb_json_text(entry, "name"), "pip"))
            json_array_append(self->wheels, entry);
        else
            json_array_append(self->for_pip, entry);
    }
}

static int add_on_top(installation *self, pb_step *part)
{
    PB_PUSH(self->stack, part);
    return pb_part_obtain(part);
}

static int uninstall(pb_step *step)
{
    PB_AUTO(pb_runner) runner = {0};
    PB_TRY(pb_package_runner_open(&runner, step));
    PB_AUTO(pb_strings) argv = pb_split("python3 -m pip uninstall --yes --", " ");
    PB_JSON_EACH (name, step->detail)
        pb_strings_add(&argv, json_string_value(name));
    PB_TRY(pb_runner_run(&runner, "pip", (const char *const *)argv.items));
    return pb_runner_commit(&runner, &(pb_layer_rules){0});
}

static int install_with_pip(pb_step *step)
{
    PB_AUTO(pb_runner) runner = {0};
    pb_package_files files = pb_package_step_of(step->parent)->files;
    files.list = step->detail;
    PB_TRY(pb_package_files_fetch(&files, step));
    PB_TRY(pb_package_runner_open(&runner, step));
    PB_TRY(pb_pip_install(&runner, step->detail));
    return pb_runner_commit(&runner, &(pb_layer_rules){0});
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
    PB_JSON_EACH (wheel, self->wheels)
        PB_JSON_EACH (name, installed)
            if (json_equal(name, json_object_get(wheel, "name")))
                json_array_append(names, name);
    return add_run_of_pip(self, "(uninstalled)", &kind, names);
}

static int stack_those_that_fit(installation *self)
{
    PB_AUTO(pb_strings) image = {0};
    PB_AUTO_JSON json_t *faults = json_object();
    PB_TRY(pb_steps_unpack(&self->stack, &image));
    PB_TRY(pb_wheel_conflicts_find(&image, &self->parts, faults));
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
    pb_steps kept = {self->stack.items + before, self->stack.count - before};
    int changes = pb_wheels_change_folders(&image, &kept);
    return changes > 0
               ? add_on_top(self, pb_wheel_folders_part_new(self->step, &self->stack, kept.count))
               : changes;
}

static void add_part_to_entry(json_t *record, const pb_step *part)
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
    PB_AUTO(installation)
    self = {step, pb_wheel_layer_budget(step) ? json_object_get(answer, "layout") : NULL,
            json_array(), json_array()};
    if (!self.layout)
        pb_note("left to pip, in one layer: %s",
                pb_json_text(answer, "unfit") ?: "the image has no layers to spare");
    pb_steps_extend(&self.stack, &step->below);
    sort_packages(&self);
    if (json_array_size(self.wheels)) {
        PB_TRY(remove_old_versions(&self, json_object_get(answer, "uninstall")));
        PB_TRY(pb_wheel_parts_obtain(step, self.wheels, self.layout, &self.parts));
        PB_TRY(stack_those_that_fit(&self));
    }
    PB_TRY(add_run_of_pip(&self, "(by-pip)", &by_pip, self.for_pip));
    for (size_t i = step->below.count; i < self.stack.count; i++)
        add_part_to_entry(step->record, self.stack.items[i]);
    return 0;
}

static int make(pb_step *step)
{
    const pb_package_step *self = step->detail;
    pb_record_member(step->record, &pb_field_parts);
    if (*self->released_id.text)
        pb_record_set(step->record, &pb_field_released_id, json_string(self->released_id.text));
    return json_array_size(self->files.list) ? install(step) : 0;
}

bool pb_wheel_layers_adopt_released(pb_step *step, const json_t *record)
{
    pb_package_step *self = step->detail;
    self->released_id = pb_record_id(record, pb_fields);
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
