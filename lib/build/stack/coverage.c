#include "build/stack/coverage.h"

#include "gpu/device_code.h"
#include "gpu/fit.h"
#include "sandbox/stack.h"

static int open_in_image(const pb_survey *self, const char *path)
{
    PB_AUTO_FREE char *on_host = pb_stack_find(&self->stack, path, NULL);
    return pb_file_open(on_host ?: "", O_RDONLY | O_NOFOLLOW);
}

int pb_coverage_of_library(const pb_survey *self, const char *path, pb_strings *code)
{
    PB_AUTO_CLOSE int fd = open_in_image(self, path);
    PB_TRY(fd);
    PB_AUTO_JSON json_t *files = json_array();
    PB_TRY(pb_scan_file(&(pb_scan){files}, fd, path));
    const json_t *file = json_array_get(files, 0);
    if (json_object_get(file, "external") || json_object_get(file, "damaged"))
        return 0;
    PB_JSON_EACH (container, json_object_get(file, "containers"))
        PB_JSON_EACH (name, container)
            if (!pb_strings_has(code, json_string_value(name)))
                pb_strings_add(code, json_string_value(name));
    return 0;
}

/* AMD target features are ignored, since they depend on the node's settings. */
static pb_fit best_fit(const pb_strings *code, const pb_arch *gpu)
{
    pb_fit best = PB_FIT_NONE;
    PB_EACH (name, *code) {
        PB_AUTO_FREE char *plain = pb_copy_n(*name, strcspn(*name, ":"));
        pb_fit fit = pb_code_fit(plain, gpu);
        best = PB_MAX(best, fit);
    }
    return best;
}

void pb_coverage_list_gpus(json_t *part, pb_vendor vendor, const pb_strings *code,
                           const pb_strings *also)
{
    also = also && also->count ? also : code;
    code = code->count ? code : also;
    if (!code->count)
        return;
    PB_AUTO(pb_arch_list) gpus = pb_arch_list_of_all_gpus();
    json_object_set_new(part, "runs_on", json_array());
    PB_EACH (gpu, gpus) {
        pb_fit fit = best_fit(code, gpu), other = best_fit(also, gpu);
        fit = gpu->vendor == vendor ? PB_MIN(fit, other) : PB_FIT_NONE;
        if (fit)
            json_array_append_new(
                pb_json_member(part, fit == PB_FIT_PTX ? "ptx_on" : "runs_on", json_array()),
                json_string(gpu->name));
    }
}

int pb_coverage_of_hip_runtime(const pb_survey *self, const char *path, pb_strings *named)
{
    PB_AUTO_CLOSE int fd = open_in_image(self, path);
    PB_AUTO(pb_buffer) bytes = {0};
    PB_TRY(fd < 0 ? -1 : pb_read_all(fd, path, SIZE_MAX / 2, &bytes));
    PB_AUTO(pb_arch_list) gpus = pb_arch_list_of_all_gpus();
    /* The library is large, so one pass serves all the names. */
    const char *at = pb_buffer_text(&bytes), *end = at + bytes.size;
    for (; (at = memmem(at, end - at, "gfx", 3)); at++)
        PB_EACH (gpu, gpus)
            if (pb_after(at, gpu->name) && !strstr(gpu->name, "generic") &&
                !pb_strings_has(named, gpu->name))
                pb_strings_add(named, gpu->name);
    return 0;
}
