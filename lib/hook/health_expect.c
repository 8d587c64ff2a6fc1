/* Reads and writes the file in which a site states what a node must have and should have. */
#include "core/file.h"
#include "hook/health.h"
#include "recipe/yaml_write.h"

#include <fnmatch.h>

#define SITE_FILE "etc/primusbuild/node.yaml"

/* Versions change with each update, so --record lists them under `should`. */
static const struct {
    const char *name;
    bool is_recorded_as_must;
} traits[] = {{"gpu.count", true}, {"gpu.model", true}, {"gpu.pcie_width", true},
              {"gpu.links", true}, {"gpu.driver"},      {"rdma.count", true},
              {"rdma.link", true}, {"rdma.gbps", true}, {"rdma.pcie_width", true},
              {"rdma.firmware"},   {"gpudirect"}};

static int check_entry(const pb_yaml_member *entry)
{
    const char *name = entry->key->text ?: "", *value = entry->value->text;
    pb_suggestion suggestion = {.word = name};
    bool known = false;
    for (size_t i = 0; i < PB_COUNT(traits); i++) {
        known |= pb_equal(name, traits[i].name);
        pb_suggestion_offer(&suggestion, traits[i].name);
    }
    if (!known && suggestion.best)
        return pb_fail_at(entry->key->at, "unknown key \"%s\"; did you mean %s?", name,
                          suggestion.best);
    if (!known)
        return pb_fail_at(
            entry->key->at,
            "unknown key \"%s\"; `primusbuild hook health` prints this node's, such as gpu.count",
            name);
    if (entry->value->kind != PB_YAML_SCALAR || !*value)
        return pb_fail_at(entry->value->at, "%s takes one value; put commas between alternatives",
                          name);
    if (pb_trait_is_numeric(name) && !pb_only(value, PB_DIGITS "."))
        return pb_fail_at(entry->value->at,
                          "%s takes the least number that will do, and \"%s\" is none", name,
                          value);
    return 0;
}

static bool satisfies(const char *name, const char *found, const char *wanted)
{
    if (pb_trait_is_numeric(name))
        return strtod(found, NULL) >= strtod(wanted, NULL);
    PB_AUTO(pb_strings) patterns = pb_split(wanted, ",");
    PB_EACH (pattern, patterns)
        if (fnmatch(pb_trim(*pattern), found, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static void check_expectation(pb_health *health, const pb_yaml_member *entry, pb_severity severity)
{
    const char *name = entry->key->text, *wanted = entry->value->text;
    const char *demand = pb_node_text(health->node, "%s:%d asks for %s", entry->key->at.file,
                                      entry->key->at.line, wanted);
    bool is_per_device = false, is_shared = false;
    PB_EACH (device, health->devices) {
        const char *found = pb_json_text(device->traits, name);
        is_per_device |= found != NULL;
        is_shared |= device->card && device->works && !device->used;
        if (found && !satisfies(name, found, wanted))
            pb_health_add_finding(health, severity, "expected", device, "has %s %s, and %s", name,
                                  found, demand);
    }
    const char *found = pb_json_text(health->inventory, name);
    if (!found)
        pb_strings_addf(&health->unchecked, "%s: %s, and it is not known here", name, demand);
    else if (!is_per_device && !satisfies(name, found, wanted))
        /* A container with some of the GPUs may be shown only some of the ports. */
        pb_health_add_finding(health, severity, "expected", NULL, "%s is %s, and %s", name, found,
                              demand)
            ->affects_job = !(is_shared && pb_after(name, "rdma."));
}

int pb_health_expect(pb_health *health)
{
    const char *path = health->node->options->expect;
    PB_AUTO_FREE char *site = pb_path_join(health->root, SITE_FILE);
    if (!path && !pb_file_exists(path = site))
        return 0;
    const pb_yaml *root;
    if (pb_yaml_read(health->node->pool, path, &root) < 0)
        return pb_error_set_kind(PB_ERROR_USAGE);
    const pb_yaml *format = root->kind == PB_YAML_MAP ? pb_yaml_get(root, "health") : NULL;
    if (!format)
        return pb_fail_at(root->at, "what a node must have starts with \"health: 1\"");
    if (!pb_equal(format->text, "1"))
        return pb_fail_at(format->at, "this release reads health format 1, not \"%s\"",
                          format->text ?: "");
    PB_EACH (part, root->members) {
        bool must = pb_equal(part->key->text, "must");
        if (part->value == format)
            continue;
        if ((!must && !pb_equal(part->key->text, "should")) ||
            part->value->kind == PB_YAML_SCALAR || part->value->kind == PB_YAML_LIST)
            return pb_fail_at(
                part->key->at,
                "expected must or should, with lines such as \"gpu.count: 8\" below it");
        PB_EACH (entry, part->value->members) {
            PB_TRY(check_entry(entry));
            check_expectation(health, entry, must ? PB_HEALTH_BROKEN : PB_HEALTH_WARNING);
        }
    }
    return 0;
}

int pb_health_record(const pb_health *health, const char *path)
{
    if (pb_health_count(health, PB_HEALTH_BROKEN))
        return pb_fail("%s is broken, so it is not recorded; choose a good node", health->host);
    PB_AUTO_JSON json_t *tree = json_pack("{sss{}s{}}", "health", "1", "must", "should");
    for (size_t i = 0; i < PB_COUNT(traits); i++) {
        json_t *value = json_object_get(health->inventory, traits[i].name);
        if (value)
            json_object_set(
                json_object_get(tree, traits[i].is_recorded_as_must ? "must" : "should"),
                traits[i].name, value);
    }
    PB_AUTO_FREE char *yaml = pb_yaml_from_json(tree);
    if (!yaml)
        return pb_fail("a device of %s has a name that is not UTF-8; write %s by hand",
                       health->host, path);
    PB_AUTO_FREE char *text =
        pb_format("# Recorded from a good node. A number is the least that will do.\n%s", yaml);
    PB_TRY(pb_make_parent(path));
    return pb_file_replace(path, text, strlen(text));
}
