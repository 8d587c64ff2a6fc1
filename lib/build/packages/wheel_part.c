#include "build/packages/wheel_part.h"

#include "build/packages/python_programs.h"
#include "build/packages/recipe_runner.h"
#include "build/packages/wheel_members.h"
#include "build/prune.h"
#include "sandbox/boundary.h"

/* Raise this when the same wheels would give other files. */
#define WHEEL_FORMAT "1"
#define ROOT PB_INSIDE "/root"

static void release(void *task)
{
    json_decref(task);
}

const json_t *pb_wheel_part_wheels(const pb_step *part)
{
    return json_object_get(part->detail, "wheels");
}

static int place_wheels(const pb_runner *runner, const char *inputs, json_t *wheels,
                        pb_wheel_members *members)
{
    const pb_package_files *files = &pb_package_step_of(runner->step->parent)->files;
    PB_JSON_EACH (wheel, wheels) {
        PB_AUTO_FREE char *dir = pb_format("%s/%zu", inputs, wheel_index);
        PB_AUTO_FREE char *name = NULL;
        PB_TRY(pb_package_download(files, runner->step->build, wheel));
        PB_TRY(pb_package_place(files, runner, wheel, dir, &name));
        PB_AUTO_FREE char *path = pb_path_join(dir, name);
        int fd = pb_file_open(path, O_RDONLY);
        PB_TRY(fd);
        PB_PUSH(members->wheels, fd);
        json_object_set_new(
            wheel, "path",
            json_sprintf(PB_INSIDE "/" PB_PYTHON_INPUTS "/%zu/%s", wheel_index, name));
    }
    if (members->wheels.count == 1)
        pb_record_set(runner->step->record, &pb_field_wheel_size,
                      json_integer(lseek(members->wheels.items[0], 0, SEEK_END)));
    return 0;
}

static int pack(pb_step *step, const char *root, pb_wheel_members *members)
{
    PB_TRY(pb_wheel_members_inflate(members, root));
    PB_AUTO(pb_strings) changed = {0};
    PB_TRY(pb_step_prune(step, root, &changed));
    PB_EACH (path, changed)
        json_object_del(members->deflated, *path);
    PB_AUTO(pb_normal_form) form = {&(pb_layer_rules){0}, step->build->epoch};
    PB_TRY(pb_normal_form_apply(&form, root, &(pb_strings){0}));
    pb_step_note_form(step, &form);
    return pb_step_pack(step, root, &form, pb_wheel_members_find, members);
}

static int make(pb_step *step)
{
    PB_AUTO(pb_runner) runner = {0};
    PB_AUTO_FREE char *inputs = NULL;
    PB_AUTO(pb_wheel_members) members = {0};
    PB_AUTO_JSON json_t *task = json_deep_copy(step->detail);
    PB_TRY(pb_runner_open_without_ldconfig(&runner, step, &step->parent->below));
    PB_TRY(pb_python_programs_mount(&runner, &inputs));
    PB_TRY(place_wheels(&runner, inputs, json_object_get(task, "wheels"), &members));
    /* The image's other packages are not in the key, so Python must not load them. */
    pb_env_set(&runner.env, "PYTHONPATH", "");
    PB_AUTO_JSON json_t *answer =
        pb_python_program_without_site(&runner, inputs, "pb_lay_out.py", task);
    if (!answer)
        return -1;
    if (pb_json_text(answer, "unfit"))
        return pb_record_set(step->record, &pb_field_unfit,
                             json_string(pb_json_text(answer, "unfit")));
    members.deflated = json_incref(json_object_get(answer, "deflated"));
    PB_AUTO_FREE char *root = pb_path_join(runner.sandbox.scratch.path, "wheels");
    return pb_boundary_take_folder(&runner.sandbox, ROOT, root) ?: pack(step, root, &members);
}

pb_step *pb_wheel_part_new(pb_step *parent, const char *name, json_t *wheels, json_t *layout)
{
    static const pb_step_kind kind = {.make = make, .release = release};
    pb_step *step = pb_step_new_part(parent, name, &kind, NULL);
    step->detail = json_pack("{s:O, s:O, s:s}", "wheels", wheels, "layout", layout, "root", ROOT);
    /* The compression is in the key, because a converted layer would lose the wheels' own deflate
     * streams. */
    pb_step_input(step, "wheel_layers", WHEEL_FORMAT " %s %s",
                  pb_compression_name(parent->build->options->compression),
                  pb_json_digest(layout).text);
    PB_JSON_EACH (wheel, wheels)
        pb_step_input(step, pb_build_text(step->build, "package %s", pb_json_text(wheel, "name")),
                      "%zu %s", wheel_index, pb_json_text(wheel, "sha256"));
    pb_step_input_prune(step);
    return step;
}
