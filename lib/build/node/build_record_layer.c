#include "build/node/build_record_layer.h"

#include "build/component/build_record.h"
#include "build/component/component.h"
#include "build/component/verification.h"
#include "build/node/node_layers.h"
#include "build/packages/installed_python.h"
#include "build/stack/gpu_stack.h"
#include "core/progress.h"
#include "gpu/fit.h"
#include "oci/layer_writer.h"
#include "sandbox/stack.h"

#include <fnmatch.h>

enum { SAMPLE_SIZE = 6 };

static long cuda_release(const pb_build *build)
{
    long release = strtol(pb_env_get(&build->base_env, "CUDA_VERSION") ?: "0", NULL, 10);
    PB_EACH (step, build->steps)
        if (pb_package_step_of(*step))
            PB_JSON_EACH (package, pb_package_step_of(*step)->files.list) {
                long major = strtol(pb_json_text(package, "version"), NULL, 10);
                if (fnmatch(
                        "@(nvidia-cuda-@(runtime|nvcc|toolkit)*|libcudart*|cuda-@(cudart|nvcc)-*)",
                        pb_json_text(package, "name"), FNM_EXTMATCH) == 0)
                    release = PB_MAX(release, major);
            }
    return release;
}

/* Returns the part of the build record that does not depend on any layer. */
static json_t *outline(const pb_build *build)
{
    json_t *record = pb_build_record(build);
    pb_json_set_text(record, "name", build->recipe->name.text);
    if (cuda_release(build))
        pb_json_set_text(record, "cuda", pb_build_text(build, "%ld", cuda_release(build)));
    PB_EACH (arch, build->arch)
        if (arch->vendor == PB_VENDOR_INTEL)
            json_object_set_new(record, "intel", json_true());
    PB_JSON_EACH (entry, json_object_get(record, "components"))
        if (build->recipe->shipped.items[entry_index]->rebuild)
            json_object_set_new(entry, "rebuild", json_true());
    return record;
}

static int describe(pb_step *step)
{
    PB_AUTO_JSON json_t *record = outline(step->build);
    pb_step_input(step, "build_record", "%s", pb_json_digest(record).text);
    PB_EACH (component, step->build->recipe->shipped)
        PB_EACH (pattern, (*component)->device_code.ignore)
            pb_step_input(step,
                          pb_build_text(step->build, "ignore %s ignoring %s",
                                        (*component)->name.text, pattern->text),
                          "true");
    pb_step_input_env(step, step->detail);
    return 0;
}

/* How well code built for these archs would fit the GPU. AMD target features are ignored, since
 * they depend on the node's settings. */
static pb_fit declared_fit(const pb_arch_list *list, const pb_arch *gpu)
{
    pb_fit best = PB_FIT_NONE;
    PB_EACH (arch, *list) {
        PB_AUTO_FREE char *cubin = pb_copy_n(arch->name, strcspn(arch->name, ":"));
        PB_AUTO_FREE char *ptx = pb_format("compute_%s", pb_after(cubin, "sm_") ?: "");
        pb_fit fit = arch->vendor == gpu->vendor ? pb_code_fit(cubin, gpu) : PB_FIT_NONE;
        fit = !fit && arch->ptx ? pb_code_fit(ptx, gpu) : fit;
        best = PB_MAX(best, fit);
    }
    return best;
}

static pb_fit found_fit(const pb_step *component, const pb_arch *gpu)
{
    const pb_component_step *self = component->detail;
    bool is_verified =
        gpu->vendor == PB_VENDOR_AMD && declared_fit(&self->arch, gpu) == PB_FIT_EXACT;
    return is_verified || pb_component_supports(component, *gpu, false) ? PB_FIT_COMPATIBLE
           : pb_component_supports(component, *gpu, true)               ? PB_FIT_PTX
                                                                        : PB_FIT_NONE;
}

/* Without a component, the GPUs are derived from the recipe's arch list. */
static void list_gpus(json_t *entry, const pb_build *build, const pb_step *component)
{
    PB_AUTO(pb_arch_list) gpus = pb_arch_list_of_all_gpus();
    json_object_set_new(entry, "runs_on", json_array());
    PB_EACH (gpu, gpus) {
        pb_fit fit = component ? found_fit(component, gpu) : declared_fit(&build->arch, gpu);
        if (fit)
            json_array_append_new(
                pb_json_member(entry, fit == PB_FIT_PTX ? "ptx_on" : "runs_on", json_array()),
                json_string(gpu->name));
    }
}

typedef struct {
    const pb_strings *stack;
    const char *kept;
    json_t *paths;
} sample;

/* Samples only system folders, because users mount their own work over others, and over kept
 * source. */
static int take_sample(const pb_entry *entry, void *context)
{
    sample *self = context;
    PB_AUTO_FREE char *path = pb_format("/%s", entry->path);
    if (json_array_size(self->paths) == SAMPLE_SIZE || pb_equal(path, self->kept) ||
        fnmatch("/@(usr|opt|bin|lib)", path, FNM_EXTMATCH | FNM_LEADING_DIR) != 0 ||
        fnmatch("@(__pycache__|*-info|etc|doc|man)", entry->name, FNM_EXTMATCH) == 0)
        return PB_WALK_SKIP;
    if (S_ISREG(entry->status.st_mode) && pb_stack_has(self->stack, path))
        json_array_append_new(self->paths, json_string(path));
    return 0;
}

static int describe_component(const pb_step *component, const pb_strings *stack, json_t *entry)
{
    const pb_component_step *self = component->detail;
    PB_AUTO_FREE char *inside = pb_path_inside(self->component->keep_at.text ?: "/");
    sample files = {stack, pb_build_text(component->build, "/%s", inside), json_array()};
    json_object_set_new(entry, "files", files.paths);
    if (json_array_size(pb_record_get(component->record, &pb_field_device_code)))
        list_gpus(entry, component->build, component);
    PB_EACH (tree, component->trees)
        PB_TRY(pb_tree_walk(*tree, take_sample, NULL, &files));
    return 0;
}

static int pack(pb_step *step, const json_t *record)
{
    const pb_build *build = step->build;
    PB_AUTO(pb_scratch) scratch = {0};
    PB_TRY(pb_scratch_make(&scratch, build->store.work.path));
    pb_entry file = {AT_FDCWD, pb_build_text(build, "%s/record.json", scratch.path)};
    PB_TRY(pb_json_write(file.name, record));
    if (stat(file.name, &file.status) < 0)
        return pb_fail_errno("cannot read %s", file.name);
    file.status = (struct stat){.st_mode = S_IFREG | 0644, .st_size = file.status.st_size};
    PB_AUTO(pb_strings) stack = {0};
    PB_TRY(pb_steps_unpack(&step->below, &stack));
    PB_AUTO_FREE char *path = NULL;
    free(pb_stack_find(&stack, PB_NODE_DATA "/record.json", &path));
    PB_OWNED(pb_layer_writer) *writer = NULL;
    PB_TRY(pb_layer_writer_open(&writer, &build->store, build->options->compression, build->epoch));
    /* The parent folders need entries, or they would lose the modes that they have below. */
    for (const char *end = path; step->below.count && (end = strchr(end + 1, '/'));) {
        pb_entry folder = {AT_FDCWD,
                           NULL,
                           pb_build_text(build, "%.*s", (int)(end - path), path),
                           {.st_mode = S_IFDIR | 0755}};
        PB_AUTO_FREE char *old = pb_stack_find(&stack, folder.path, NULL);
        if (old && lstat(old, &folder.status) == 0)
            pb_stack_read_owner(old, &folder.status);
        PB_TRY(pb_layer_writer_add(writer, &folder));
    }
    file.path = path;
    PB_TRY(pb_layer_writer_add(writer, &file));
    pb_layer layer;
    PB_TRY(pb_layer_writer_finish(writer, &layer));
    return pb_step_keep_layer(step, &layer, NULL);
}

static int make(pb_step *step)
{
    const pb_build *build = step->build;
    PB_AUTO_JSON json_t *record = outline(build);
    PB_AUTO(pb_strings) stack = {0};
    PB_TRY(pb_steps_unpack(&step->below, &stack));
    PB_AUTO(pb_strings) distributions = {0};
    PB_TRY(pb_installed_python_list(step, step->detail, &distributions));
    bool any_code = false;
    for (size_t i = build->shipped_components.count; i--;) {
        json_t *entry = json_array_get(json_object_get(record, "components"), i);
        PB_TRY(describe_component(build->shipped_components.items[i], &stack, entry));
        pb_installed_python_claim(build->shipped_components.items[i], &distributions, entry);
        any_code |= json_object_get(entry, "runs_on") != NULL;
    }
    PB_EACH (lower, step->below)
        if (pb_package_step_of(*lower) && pb_package_step_of(*lower)->manager == &pb_pip)
            pb_installed_python_claim(*lower, &distributions, record);
    if (!any_code && build->arch.count)
        list_gpus(record, build, NULL);
    pb_gpu_stack_add_to_build_record(step, record);
    return pack(step, record);
}

/* An image of only a base needs no pull and no sandbox, so neither is required for verification. */
static bool may_look_into_lone_base(const pb_build *build)
{
    if (!build->arch.count || build->base->origin->location.kind == PB_AT_SCRATCH)
        return false;
    const char *obstacle = build->base->origin->registry ? "this build does not pull the base"
                           : pb_build_require_sandbox(build) < 0 ? "this host cannot run steps"
                                                                 : NULL;
    pb_error_clear();
    if (obstacle)
        pb_say("verify: the base's PyTorch and GPU runtime are not checked, since %s", obstacle);
    return !obstacle;
}

int pb_build_record_layer_add(pb_build *build, const pb_steps *below)
{
    static const pb_step_kind kind = {describe, make, .runs_nothing = true};
    bool looks = below->count > 1 || may_look_into_lone_base(build);
    pb_step *step = pb_step_new(build, "hooks:record", &kind, looks ? below : NULL, true);
    if (!(step->detail = pb_image_search_paths(build)))
        return -1;
    return looks ? pb_gpu_stack_attach(step) : 0;
}
