/*
 * Serves REBUILD_COMPONENT=1: finds the requested components, builds each once in the node's cache,
 * and puts the results on the job's search paths.
 */
#include "hook/rebuild.h"

#include "core/file.h"
#include "core/progress.h"
#include "core/search_paths.h"
#include "gpu/fit.h"
#include "hook/declaration.h"
#include "hook/facts.h"
#include "hook/ledger.h"

#include <ctype.h>
#include <fnmatch.h>

#define SWITCH "REBUILD_"

enum { KIT_FORMAT = 1, HOOK_TEXT_LIMIT = 1 << 20 };

static void pb_rebuild_release(pb_rebuild *self)
{
    json_decref(self->build_json);
    pb_arch_list_release(&self->arch);
    pb_strings_release(&self->tail);
    if (self->log)
        fclose(self->log);
}

/* Chooses the archs of the visible GPUs in the recipe's spelling, because sm_90a has more
 * instructions than sm_90. */
static int choose_arch(pb_rebuild *self)
{
    const char *visible, *built = pb_json_text(self->build_json, "arch") ?: "";
    PB_TRY(pb_fact(self->node, "gpu.arch", &visible));
    PB_AUTO(pb_strings) gpus = pb_split(visible, ", ");
    PB_AUTO(pb_strings) names = pb_split(built, " ");
    PB_EACH (gpu, gpus) {
        PB_AUTO_FREE char *wanted = pb_code_processor(*gpu);
        bool named = false;
        PB_EACH (name, names) {
            PB_AUTO_FREE char *processor = pb_code_processor(*name);
            if (pb_equal(processor, wanted) && (named = true))
                PB_TRY(pb_arch_list_parse(&self->arch, *name));
        }
        if (!named && names.count)
            PB_TRY(pb_arch_list_parse(&self->arch, *gpu));
    }
    return gpus.count || !names.count ? 0 : pb_arch_list_parse(&self->arch, built);
}

/* The job runs code from the cache, so the default folder must not belong to another user. */
static int open_cache(pb_node *node, const char **cache)
{
    const char *given = pb_getenv("PRIMUSBUILD_REBUILD_DIR");
    const char *usual =
        pb_node_text(node, "%s/primusbuild-%u", pb_getenv("TMPDIR") ?: "/tmp", geteuid());
    *cache = pb_pool_own(node->pool, pb_path_absolute(given ?: usual));
    struct stat status;
    if (pb_make_parent(*cache) < 0 || (mkdir(*cache, 0700) < 0 && errno != EEXIST) ||
        access(*cache, W_OK) < 0)
        (void)pb_fail_errno("cannot write to %s", *cache);
    else if (!given && (lstat(*cache, &status) < 0 || status.st_uid != geteuid()))
        (void)pb_fail("%s belongs to another user", *cache);
    else if (strpbrk(*cache, ": \t"))
        (void)pb_fail("%s has a colon or a space, which search paths and builds cannot take",
                      *cache);
    else
        return 0;
    return pb_hint("name a folder on this node in PRIMUSBUILD_REBUILD_DIR");
}

/* `keys` maps "." to the digest of the build record, and each component rebuilt so far to its
 * key. */
static int choose_folder(pb_rebuild *self, json_t *keys, const char **description)
{
    pb_node *node = self->node;
    const char *cache;
    PB_TRY(open_cache(node, &cache));
    PB_AUTO(pb_strings) names = {0};
    pb_arch_list_spell(&self->arch, "all", &names);
    PB_AUTO_FREE char *arch = pb_strings_join(&names, ",");
    const char *commit = self->commit ?: pb_json_text(self->build_json, "commit");
    *description = pb_node_text(node, "%s%s%.12s%s%s", self->name, commit ? " at " : "",
                                commit ?: "", *arch ? " for " : "", arch);
    PB_AUTO_JSON json_t *key =
        json_pack("[O, s?, s, O]", self->build_json, commit, arch, json_object_get(keys, "."));
    PB_JSON_EACH (need, json_object_get(self->build_json, "needs"))
        json_array_append(key, json_object_get(keys, json_string_value(need)));
    pb_digest digest = pb_json_digest(key);
    pb_json_set_text(keys, self->name, digest.text);
    self->dir = pb_node_text(node, "%s/%s-%.16s", cache, self->name, pb_digest_hex(&digest));
    self->prefix = pb_node_text(node, "%s/prefix", self->dir);
    return 0;
}

static int make_once(pb_rebuild *self, const char *description)
{
    pb_node *node = self->node;
    const char *done = pb_node_text(node, "%s/done", self->dir);
    PB_AUTO_CLOSE int lock = pb_file_lock(pb_node_text(node, "%s.lock", self->dir));
    PB_TRY(lock);
    if (pb_file_exists(done))
        return pb_ledger_note(node, "%s was built before", description), 0;
    pb_say("%s: on %s: rebuilding %s; the log is %s/log", node->hook->name, pb_node_label(node),
           description, self->dir);
    PB_TRY(pb_rebuild_make(self));
    pb_ledger_note(node, "has built %s", description);
    /* The result must be on disk before the file `done` is, or a crash could leave a broken
     * build. */
    syncfs(lock);
    return pb_file_write(done, "", 0);
}

static int add_to_search_paths(const pb_rebuild *self)
{
    pb_node *node = self->node;
    const char *why = pb_node_text(node, SWITCH "%s=1", self->stem), *value;
    PB_AUTO(pb_strings) paths = pb_prefix_search_paths(self->prefix);
    PB_EACH (entry, paths) {
        char *relative = *entry, *name = strsep(&relative, "=");
        PB_AUTO_FREE char *path = pb_path_join(self->prefix, relative);
        /* Setting MANPATH would hide the system's pages. */
        if (!pb_equal(name, "MANPATH"))
            PB_TRY(pb_ledger_extend(node, name, path, true, why));
    }
    PB_JSON_EACH (setting, json_object_get(self->build_json, "exports")) {
        const char *name = pb_json_text(setting, "name");
        PB_TRY(pb_rebuild_expand(self, pb_json_text(setting, "value"), &value));
        if (!*value || pb_equal(value, getenv(name)))
            continue;
        if (pb_equal(pb_json_text(setting, "action"), "set"))
            PB_TRY(pb_ledger_force(node, name, value, why));
        else if (strstr(value, self->prefix))
            PB_TRY(pb_ledger_extend(node, name, value, true, why));
    }
    pb_strings_add(&node->rebuilt, self->name);
    return 0;
}

static int rebuild(pb_rebuild *self, json_t *keys)
{
    const char *description, *path = pb_node_text(self->node, "%s/build.json", self->kit);
    if (!(self->build_json = pb_json_read(path)))
        return -1;
    if (json_integer_value(json_object_get(self->build_json, "rebuild")) != KIT_FORMAT)
        return pb_fail("%s is of a later format; use the primusbuild that came with it", path);
    PB_TRY(choose_arch(self));
    PB_TRY(pb_rebuild_choose_commit(self));
    PB_TRY(choose_folder(self, keys, &description));
    PB_TRY(make_once(self, description));
    return add_to_search_paths(self);
}

static const char *stem_of(pb_node *node, const char *name)
{
    char *stem = pb_pool_own(node->pool, pb_copy(name));
    for (char *c = stem; *c; c++)
        *c = isalnum((unsigned char)*c) ? (char)toupper(*c) : '_';
    return stem;
}

/* A site's own hook may serve the switch. */
static bool another_hook_reads(pb_node *node, const char *stem)
{
    const char *name = pb_node_text(node, SWITCH "%s", stem);
    PB_EACH (hook, node->hooks) {
        PB_AUTO(pb_buffer) text = {0};
        if (hook->skipped || pb_file_read(hook->path, HOOK_TEXT_LIMIT, &text) < 0)
            pb_error_clear();
        for (const char *at = pb_buffer_text(&text); (at = strstr(at, name));)
            if (!strspn(at += strlen(name), PB_ALNUM "_"))
                return pb_ledger_note(node, "%s is left to %s", name, hook->name), true;
    }
    return false;
}

static int check_switch(pb_node *node, const json_t *record, const char *stem)
{
    const char *name = NULL;
    PB_AUTO(pb_buffer) others = {0};
    PB_JSON_EACH (component, json_object_get(record, "components")) {
        const char *own = stem_of(node, pb_json_text(component, "name") ?: "");
        bool has_kit = json_object_get(component, "rebuild");
        if (pb_equal(own, stem) && has_kit)
            return 0;
        name = pb_equal(own, stem) ? pb_json_text(component, "name") : name;
        if (has_kit)
            pb_buffer_printf(&others, " " SWITCH "%s", own);
    }
    if (another_hook_reads(node, stem))
        return 0;
    if (name)
        (void)pb_fail(SWITCH "%s=1, but the component %s has not opted in", stem, name);
    else
        (void)pb_fail(SWITCH "%s=1, but %s", stem,
                      json_object_size(record) ? "the image has no such component"
                                               : "this is no image that primusbuild has built");
    (void)pb_hint("give the component `rebuild: true` in the recipe and build the image again, or "
                  "unset the variable");
    return others.size ? pb_hint("this image takes%s", others.data) : -1;
}

int pb_action_rebuild(pb_node *node)
{
    const char *asked;
    const json_t *record;
    PB_TRY(pb_fact(node, "rebuild.asked", &asked));
    PB_TRY(pb_node_record(node, &record));
    PB_AUTO(pb_strings) stems = pb_split(asked, ", ");
    PB_EACH (stem, stems)
        PB_TRY(check_switch(node, record, *stem));
    PB_AUTO_JSON json_t *keys = json_pack("{s:s}", ".", pb_json_digest(record).text);
    PB_JSON_EACH (component, json_object_get(record, "components")) {
        const char *name = pb_json_text(component, "name") ?: "";
        PB_AUTO(pb_rebuild)
        self = {node, name, stem_of(node, name),
                pb_node_text(node, "%s/rebuild/%s", node->options->data_dir, name)};
        if (json_object_get(component, "rebuild") && pb_strings_has(&stems, self.stem) &&
            rebuild(&self, keys) < 0)
            return pb_context("cannot rebuild %s", name);
    }
    return 0;
}

static int gather(pb_node *node, json_t *facts)
{
    for (char **entry = environ; *entry; entry++) {
        const char *stem = pb_after(*entry, SWITCH);
        if (stem && pb_equal(strchr(stem, '='), "=1"))
            pb_fact_add(facts, "asked", "%.*s", (int)strcspn(stem, "="), stem);
        else if (stem && fnmatch("*=@(true|yes|on)", stem, FNM_EXTMATCH | FNM_CASEFOLD) == 0)
            pb_fact_add(facts, "misspelt", "%s", *entry);
    }
    return 0;
}

const pb_probe pb_rebuild_probe = {"rebuild", "asked misspelt", SWITCH "*", gather};
