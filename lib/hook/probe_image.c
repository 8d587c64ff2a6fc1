/* image.*: how the image's build record compares with this node. */
#include "core/file.h"
#include "hook/facts.h"

static bool lists(const json_t *array, const char *name)
{
    PB_JSON_EACH (item, array)
        if (pb_equal(json_string_value(item), name))
            return true;
    return false;
}

static const char *joined(pb_node *node, const json_t *array)
{
    PB_AUTO(pb_strings) names = pb_json_to_strings(array);
    return pb_pool_own(node->pool, pb_strings_join(&names, " "));
}

/* `part` is a component, or the whole image; `runs_on` is absent if it holds no device code. */
static void check_device_code(pb_node *node, json_t *facts, const json_t *part, const char *name,
                              const char *arch)
{
    const json_t *runs_on = json_object_get(part, "runs_on");
    if (!runs_on || lists(runs_on, arch))
        return;
    const char *fact = lists(json_object_get(part, "ptx_on"), arch) ? "only_ptx"
                       : json_object_get(part, "narrowed")          ? "narrowed"
                                                                    : "lacks_code";
    pb_fact_add(facts, fact, "%s (built for %s)", name,
                joined(node, json_object_get(part, "arch")));
}

/* The record says nothing of a PyTorch that the job brings, nor of the libraries inside that. */
static int job_has_other_torch(pb_node *node, const json_t *record, bool *other)
{
    const char *folder, *version;
    PB_TRY(pb_fact(node, "python.has.torch", &folder));
    PB_TRY(pb_fact(node, "python.version.torch", &version));
    const json_t *own = json_object_get(record, "torch");
    PB_AUTO_FREE char *real = realpath(folder, NULL);
    const char *own_version = pb_json_text(own, "distribution");
    *other = real && (!pb_equal(real, pb_json_text(own, "site")) ||
                      (*version && own_version && !pb_equal(version, own_version)));
    return 0;
}

static int check_stack(pb_node *node, json_t *facts, const json_t *record, const char *vendor,
                       const char *arch)
{
    PB_JSON_EACH (part, json_object_get(record, "stack")) {
        const json_t *runs_on = json_object_get(part, "runs_on");
        const char *name = pb_json_text(part, "name") ?: "";
        if (!runs_on || lists(runs_on, arch) || !pb_equal(pb_json_text(part, "vendor"), vendor))
            continue;
        bool other;
        PB_TRY(job_has_other_torch(node, record, &other));
        if (other)
            return 0;
        if (lists(json_object_get(part, "ptx_on"), arch)) {
            pb_fact_add(facts, "only_ptx", "%s", name);
        } else if (!strstr(pb_json_text(facts, "unserved") ?: "", name)) {
            pb_fact_add(facts, "unserved", "%s", name);
            const char *cures = pb_json_text(facts, "cure");
            pb_fact_set(facts, "cure", "%s%s%s", cures ?: "", cures ? "; " : "",
                        pb_json_text(part, "cure") ?: "");
        }
    }
    return 0;
}

static int check_gpus(pb_node *node, json_t *facts, const json_t *record)
{
    const char *visible, *vendor;
    PB_TRY(pb_fact(node, "gpu.arch", &visible));
    PB_TRY(pb_fact(node, "gpu.vendor", &vendor));
    /* Intel's code is not read. */
    if (pb_equal(vendor, "intel") && json_object_get(record, "intel"))
        return 0;
    PB_AUTO(pb_strings) archs = pb_split(visible, ", ");
    PB_EACH (arch, archs) {
        const json_t *kept = json_object_get(record, "pruned_for");
        if (kept && !lists(kept, *arch))
            pb_fact_set(facts, "pruned_for_others", "%s", joined(node, kept));
        check_device_code(node, facts, record, "the image", *arch);
        PB_TRY(check_stack(node, facts, record, vendor, *arch));
        PB_JSON_EACH (component, json_object_get(record, "components")) {
            const char *name = pb_json_text(component, "name") ?: "";
            if (!pb_strings_has(&node->rebuilt, name))
                check_device_code(node, facts, component, name, *arch);
        }
    }
    return 0;
}

static void check_files(json_t *facts, const json_t *component)
{
    PB_JSON_EACH (file, json_object_get(component, "files")) {
        const char *path = json_string_value(file) ?: "";
        if (access(path, F_OK) < 0 && errno != EACCES)
            return pb_fact_add(facts, "missing", "%s (%s)", pb_json_text(component, "name"), path);
    }
}

static int check_packages(pb_node *node, json_t *facts, const json_t *part)
{
    const char *name, *found;
    json_t *version;
    if (pb_strings_has(&node->rebuilt, pb_json_text(part, "name")))
        return 0;
    json_object_foreach (json_object_get(part, "python"), name, version) {
        PB_TRY(pb_fact(node, pb_node_text(node, "python.version.%s", name), &found));
        if (!*found)
            pb_fact_add(facts, "python_missing", "%s", name);
        else if (!pb_equal(found, json_string_value(version)))
            pb_fact_add(facts, "python_changed", "%s %s in place of %s", name, found,
                        json_string_value(version));
    }
    return 0;
}

static int gather(pb_node *node, json_t *facts)
{
    const json_t *record;
    const char *is_python;
    PB_TRY(pb_node_record(node, &record));
    if (!json_object_size(record))
        return 0;
    pb_fact_set(facts, "name", "%s", pb_json_text(record, "name") ?: "");
    pb_fact_set(facts, "arch", "%s", joined(node, json_object_get(record, "arch")));
    pb_fact_set(facts, "cuda", "%s", pb_json_text(record, "cuda") ?: "");
    pb_fact_set(facts, "cuda_compat", "%s",
                pb_file_exists("/usr/local/cuda/compat") ? "true" : "false");
    pb_fact_set(facts, "no_rdma", "%s", pb_json_text(record, "no_rdma") ?: "");
    PB_TRY(check_gpus(node, facts, record));
    /* Any other job may yet choose its interpreter, as a script that activates a venv does. */
    PB_TRY(pb_fact(node, "job.is_python", &is_python));
    bool with_packages = pb_equal(is_python, "true");
    PB_JSON_EACH (component, json_object_get(record, "components")) {
        pb_fact_add(facts, "components", "%s", pb_json_text(component, "name") ?: "");
        check_files(facts, component);
        if (with_packages)
            PB_TRY(check_packages(node, facts, component));
    }
    return with_packages ? check_packages(node, facts, record) : 0;
}

const pb_probe pb_image_probe = {
    "image",
    "name arch components cuda cuda_compat missing lacks_code narrowed "
    "pruned_for_others only_ptx unserved cure no_rdma python_missing python_changed",
    "@(*PATH|*PYTHON*|*_VISIBLE_DEVICES|ZE_*)", gather};
