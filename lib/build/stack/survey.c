#include "build/stack/survey.h"

#include "build/stack/coverage.h"
#include "build/stack/torch.h"
#include "sandbox/stack.h"

typedef struct {
    pb_vendor vendor;
    const char *id, *toolkit;
    const char *version_key, *version_mark; /* in torch.version, and in PyTorch's own version */
    const char *kernels;                    /* the library that holds PyTorch's kernels */
} vendor_stack;

static const vendor_stack vendors[] = {
    {PB_VENDOR_AMD, "amd", "ROCm", "hip", "+rocm", "libtorch_hip.so*"},
    {PB_VENDOR_NVIDIA, "nvidia", "CUDA", "cuda", "+cu", "libtorch_cuda.so*"},
};

static void pb_survey_release(pb_survey *self)
{
    pb_strings_release(&self->stack);
    json_decref(self->torch);
}

static const char *step_that_wrote(const pb_survey *self, const char *path)
{
    PB_AUTO_FREE char *on_host = pb_stack_find(&self->stack, path, NULL);
    PB_EACH (lower, self->step->below)
        PB_EACH (tree, (*lower)->trees)
            if (on_host && pb_path_within(on_host, *tree))
                return (*lower)->name;
    return NULL;
}

static json_t *add_part(const pb_survey *self, json_t *parts, const vendor_stack *vendor,
                        const char *name, const char *path, const char *cure)
{
    json_t *part = json_object();
    pb_json_set_text(part, "name", name);
    pb_json_set_text(part, "vendor", vendor->id);
    pb_json_set_text(part, "path", path);
    pb_json_set_text(part, "from", path ? step_that_wrote(self, path) : NULL);
    pb_json_set_text(part, "cure", cure);
    json_array_append_new(parts, part);
    return part;
}

static bool is_built_for(const json_t *torch, const vendor_stack *vendor)
{
    return json_object_get(torch, vendor->version_key) ||
           strstr(pb_json_text(torch, "version") ?: "", vendor->version_mark);
}

static const char *torch_cure(const pb_build *build, const vendor_stack *vendor)
{
    bool has_variable = false;
    PB_EACH (variable, build->recipe->vars)
        has_variable |= pb_equal(variable->name, "TORCH_INDEX");
    return pb_build_text(build,
                         "take a %s build of PyTorch that has the arch, with the base or from "
                         "its index (%s)",
                         vendor->toolkit,
                         has_variable ? "--set TORCH_INDEX=URL" : "pip_extra_index");
}

static int survey_torch(const pb_survey *self, const vendor_stack *vendor, json_t *parts)
{
    const pb_build *build = self->step->build;
    const char *kind = strstr(pb_json_text(self->torch, "version") ?: "", "+xpu") ? "XPU" : "CPU";
    for (size_t i = 0; i < PB_COUNT(vendors); i++)
        kind = is_built_for(self->torch, &vendors[i]) ? vendors[i].toolkit : kind;
    const char *name = pb_build_text(build, "PyTorch %s (a %s build)",
                                     pb_json_text(self->torch, "version") ?: "?", kind);
    json_t *part = add_part(self, parts, vendor, name, pb_json_text(self->torch, "module"),
                            torch_cure(build, vendor));
    if (!is_built_for(self->torch, vendor))
        return json_object_set_new(part, "runs_on", json_array());
    PB_AUTO(pb_strings) code = {0};
    PB_AUTO_FREE char *kernels = pb_survey_find_library(self, vendor->kernels);
    if (kernels)
        PB_TRY(pb_coverage_of_library(self, kernels, &code));
    /* A few of PyTorch's files are built for a fixed arch, so its configured list counts too. */
    PB_AUTO(pb_strings) configured = pb_json_to_strings(json_object_get(self->torch, "archs"));
    pb_coverage_list_gpus(part, vendor->vendor, &code, &configured);
    return 0;
}

static int survey_hip(const pb_survey *self, const char *path, json_t *parts)
{
    PB_JSON_EACH (part, parts)
        if (pb_equal(pb_json_text(part, "path"), path))
            return 0;
    const char *version = path ? pb_after(pb_path_name(path), "libamdhip64.so.") : NULL;
    const char *name =
        pb_build_text(self->step->build, "HIP runtime%s%s", version || !path ? " " : "",
                      path ? version ?: "" : "(there is none)");
    json_t *part = add_part(self, parts, &vendors[0], name, path,
                            "take a HIP runtime that knows the arch, with the base or as a "
                            "package (apt_suites adds a newer suite)");
    if (!path)
        return json_object_set_new(part, "runs_on", json_array());
    PB_AUTO(pb_strings) named = {0};
    PB_TRY(pb_coverage_of_hip_runtime(self, path, &named));
    pb_coverage_list_gpus(part, PB_VENDOR_AMD, &named, NULL);
    return 0;
}

/* A component that links an older runtime loads that one, even if a newer one is installed. */
static int survey_hip_runtimes(const pb_survey *self, json_t *parts)
{
    PB_AUTO_FREE char *newest = pb_survey_find_library(self, "libamdhip64*.so*");
    if (newest || self->torch)
        PB_TRY(survey_hip(self, newest, parts));
    const char *name;
    json_t *unused;
    PB_EACH (component, self->step->build->shipped_components)
        json_object_foreach (pb_record_get((*component)->record, &pb_field_libraries), name,
                             unused) {
            bool is_torchs = is_built_for(self->torch, &vendors[0]);
            PB_AUTO_FREE char *path = pb_after(name, "libamdhip64.so") && !is_torchs
                                          ? pb_survey_find_system_library(self, name)
                                          : NULL;
            if (path)
                PB_TRY(survey_hip(self, path, parts));
        }
    return 0;
}

static int survey_library(const pb_survey *self, const vendor_stack *vendor, const char *name,
                          const char *pattern, json_t *parts)
{
    PB_AUTO_FREE char *path = pb_survey_find_library(self, pattern);
    if (!path)
        return 0;
    const char *cure = pb_build_text(
        self->step->build, "take the %s of a %s release that has the arch", name, vendor->toolkit);
    PB_AUTO(pb_strings) code = {0};
    PB_TRY(pb_coverage_of_library(self, path, &code));
    pb_coverage_list_gpus(add_part(self, parts, vendor, name, path, cure), vendor->vendor, &code,
                          NULL);
    return 0;
}

static int survey_vendor(const pb_survey *self, const vendor_stack *vendor, json_t *parts)
{
    if (self->torch)
        PB_TRY(survey_torch(self, vendor, parts));
    if (vendor->vendor == PB_VENDOR_AMD)
        return survey_hip_runtimes(self, parts)
                   ?: survey_library(self, vendor, "RCCL", "librccl.so*", parts);
    /* GPU support in CUDA's runtime depends on the node's driver, so cuBLAS is checked in its
     * place. */
    return survey_library(self, vendor, "cuBLAS", "libcublas.so*", parts)
               ?: survey_library(self, vendor, "NCCL", "libnccl.so*", parts);
}

static const char *lack_of_rdma(const pb_survey *self)
{
    PB_AUTO_FREE char *ucx = pb_survey_find_library(self, "libuct.so.0*");
    if (!ucx)
        return NULL;
    PB_AUTO_FREE char *folder = pb_path_parent(ucx);
    PB_AUTO_FREE char *module = pb_path_join(folder, "ucx/libuct_ib.so.0");
    if (!pb_stack_has(&self->stack, module))
        return "the image's UCX has no RDMA transport, so it uses TCP between hosts; take UCX "
               "from a suite whose package has libuct_ib";
    PB_AUTO(pb_strings) providers = {0};
    pb_stack_list_at(&self->stack, "/etc/libibverbs.d", &providers);
    return providers.count ? NULL
                           : "the image has no verbs provider, so UCX uses TCP between hosts; add "
                             "the package ibverbs-providers";
}

json_t *pb_survey_make(pb_step *step)
{
    PB_AUTO(pb_survey) self = {step};
    if (pb_steps_unpack(&step->below, &self.stack) < 0 ||
        pb_torch_inspect(step, &self.stack, &self.torch) < 0)
        return NULL;
    PB_AUTO_JSON json_t *parts = json_array();
    for (size_t i = 0; i < PB_COUNT(vendors); i++) {
        bool is_listed = false;
        PB_EACH (arch, step->build->arch)
            is_listed |= arch->vendor == vendors[i].vendor;
        if (is_listed && survey_vendor(&self, &vendors[i], parts) < 0)
            return NULL;
    }
    const char *no_rdma = lack_of_rdma(&self);
    json_object_del(self.torch, "loaded");
    return json_pack("{s:O*, s:s*, s:O}", "torch", self.torch, "no_rdma", no_rdma, "parts", parts);
}
