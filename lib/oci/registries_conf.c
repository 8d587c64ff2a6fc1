#include "oci/registries_conf.h"

#include "core/file.h"
#include "oci/toml.h"

#include <glob.h>
#include <pthread.h>

#define SYSTEM_FILE "/etc/containers/registries.conf"

/* "rules" by their prefix, and "helpers". */
static json_t *settings;

static int check_keys(const json_t *table)
{
    static const char *const texts[] = {"prefix", "location", "pull-from-mirror"};
    static const char *const switches[] = {"insecure", "blocked", "mirror-by-digest-only"};
    for (size_t i = 0; i < PB_COUNT(texts); i++)
        if (json_object_get(table, texts[i]) && !pb_json_text(table, texts[i]))
            return pb_fail("%s must be text in quotes", texts[i]);
    for (size_t i = 0; i < PB_COUNT(switches); i++)
        if (json_object_get(table, switches[i]) &&
            !json_is_boolean(json_object_get(table, switches[i])))
            return pb_fail("%s must be true or false", switches[i]);
    return 0;
}

/* Takes slashes off the end of a prefix or location, and leaves out one that is empty. */
static int tidy_name(json_t *table, const char *key)
{
    PB_AUTO_FREE char *name = pb_copy(pb_json_text(table, key) ?: "");
    if (strstr(name, "://"))
        return pb_fail("a %s is HOST[:PORT][/NAMESPACE], with no http:// or https://", key);
    while (pb_ends_with(name, "/"))
        name[strlen(name) - 1] = '\0';
    json_object_del(table, key);
    if (*name)
        pb_json_set_text(table, key, name);
    return 0;
}

static int read_mirror(json_t *mirror, bool is_digest_only)
{
    PB_TRY(check_keys(mirror) ?: tidy_name(mirror, "location"));
    const char *use = pb_json_text(mirror, "pull-from-mirror") ?: "";
    if (!pb_json_text(mirror, "location"))
        return pb_fail("a mirror needs a location");
    if (*use && is_digest_only)
        return pb_fail("pull-from-mirror cannot be combined with mirror-by-digest-only; keep one");
    if (!*use)
        pb_json_set_text(mirror, "pull-from-mirror", is_digest_only ? "digest-only" : "all");
    else if (!pb_equal(use, "all") && !pb_equal(use, "digest-only") && !pb_equal(use, "tag-only"))
        return pb_fail("pull-from-mirror is all, digest-only or tag-only, and not \"%s\"", use);
    return 0;
}

static int add_rule(json_t *rules, json_t *rule, const char *path)
{
    PB_TRY(check_keys(rule) ?: tidy_name(rule, "prefix") ?: tidy_name(rule, "location"));
    const char *prefix = pb_json_text(rule, "prefix") ?: pb_json_text(rule, "location");
    if (!prefix)
        return pb_fail("a [[registry]] needs a prefix or a location");
    if (strchr(prefix, '*') && strpbrk(pb_after(prefix, "*.") ?: "*", "*/:@"))
        return pb_fail("the prefix \"%s\" can have a wildcard only as in *.example.com", prefix);
    json_t *mirrors = json_object_get(rule, "mirror");
    if (mirrors && !json_is_array(mirrors))
        return pb_fail("write [[registry.mirror]], with two brackets");
    PB_JSON_EACH (mirror, mirrors)
        PB_TRY(read_mirror(mirror, json_is_true(json_object_get(rule, "mirror-by-digest-only"))));
    json_object_set_new(rule, "file", json_string_nocheck(path));
    return json_object_set(rules, prefix, rule);
}

/* Version 1 has lists of hosts. */
static void add_listed(json_t *rules, const json_t *file, const char *list, const char *key,
                       const char *path)
{
    const json_t *table = json_object_get(json_object_get(file, "registries"), list);
    PB_AUTO(pb_strings) hosts = pb_json_to_strings(json_object_get(table, "registries"));
    PB_EACH (host, hosts)
        json_object_update_new(
            pb_json_member(rules, *host, json_object()),
            json_pack("{s:b, s:o}", key, true, "file", json_string_nocheck(path)));
}

static int add_file(json_t *all, const char *path)
{
    PB_AUTO_JSON json_t *file = pb_toml_read(path);
    if (!file)
        return -1;
    json_t *rules = json_object_get(all, "rules"), *listed = json_object_get(file, "registry");
    if (listed && !json_is_array(listed))
        return pb_fail("%s: write [[registry]], with two brackets", path);
    PB_JSON_EACH (rule, listed)
        if (add_rule(rules, rule, path) < 0)
            return pb_context("%s: [[registry]] number %zu", path, rule_index + 1);
    add_listed(rules, file, "insecure", "insecure", path);
    add_listed(rules, file, "block", "blocked", path);
    if (json_array_size(json_object_get(file, "credential-helpers")))
        json_object_set(all, "helpers", json_object_get(file, "credential-helpers"));
    return 0;
}

static int add_drop_ins(json_t *all, const char *main_file)
{
    PB_AUTO_FREE char *pattern = pb_format("%s.d/*.conf", main_file);
    __attribute__((cleanup(globfree))) glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (!pb_is_directory(found.gl_pathv[i]))
            PB_TRY(add_file(all, found.gl_pathv[i]));
    return 0;
}

/* A user's own main file hides all of the system's. */
static int read_files(void)
{
    PB_AUTO_JSON json_t *all = json_pack("{s:{}, s:[s]}", "rules", "helpers", PB_AUTH_FILES_HELPER);
    PB_AUTO_FREE char *own =
        pb_format("%s/.config/containers/registries.conf", getenv("HOME") ?: "");
    const char *named = pb_getenv("CONTAINERS_REGISTRIES_CONF");
    bool has_own = !named && pb_file_exists(own);
    if (named || has_own || pb_file_exists(SYSTEM_FILE))
        PB_TRY(add_file(all, named ?: has_own ? own : SYSTEM_FILE));
    if (!has_own)
        PB_TRY(add_drop_ins(all, SYSTEM_FILE));
    PB_TRY(add_drop_ins(all, own));
    settings = PB_STEAL(all);
    return 0;
}

static int load(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    int result = settings ? 0 : read_files();
    pthread_mutex_unlock(&mutex);
    return result;
}

static char *full_name(const pb_location *image)
{
    bool has_digest = *image->digest.text;
    return pb_format("%s/%s%c%s", image->host, image->repository, has_digest ? '@' : ':',
                     has_digest ? image->digest.text : image->tag ?: "latest");
}

/* What follows the prefix in the name, or NULL if it does not match. */
static const char *after_prefix(const char *name, const char *prefix)
{
    const char *path = strchr(name, '/');
    if (*prefix == '*') {
        PB_AUTO_FREE char *host = pb_copy_n(name, strcspn(name, ":/"));
        return pb_ends_with(host, prefix + 1) ? path : NULL;
    }
    const char *rest = pb_after(name, prefix);
    return rest && rest >= path && strchr("/:@", *rest) ? rest : NULL;
}

int pb_registries_conf_find(const pb_location *image, pb_registry_rule *found)
{
    *found = (pb_registry_rule){0};
    PB_TRY(load());
    PB_AUTO_FREE char *name = full_name(image);
    const char *prefix;
    json_t *rule;
    json_object_foreach (json_object_get(settings, "rules"), prefix, rule) {
        /* A host wins over a wildcard of the same length. */
        size_t best = strlen(found->prefix ?: "");
        if (!after_prefix(name, prefix) || strlen(prefix) < best + (*prefix == '*'))
            continue;
        const char *location = pb_json_text(rule, "location");
        *found = (pb_registry_rule){pb_json_text(rule, "file"),
                                    prefix,
                                    pb_equal(location, prefix) ? NULL : location,
                                    json_is_true(json_object_get(rule, "insecure")),
                                    json_is_true(json_object_get(rule, "blocked")),
                                    json_object_get(rule, "mirror")};
    }
    return 0;
}

char *pb_registry_rule_rewrite(const pb_registry_rule *rule, const pb_location *image,
                               const char *location)
{
    PB_AUTO_FREE char *name = full_name(image);
    return pb_format("%s%s", location, after_prefix(name, rule->prefix));
}

int pb_registry_rule_refuse(const pb_registry_rule *rule)
{
    return pb_fail("%s is blocked by %s", rule->prefix, rule->file);
}

int pb_registries_conf_helpers(pb_strings *helpers)
{
    PB_TRY(load());
    *helpers = pb_json_to_strings(json_object_get(settings, "helpers"));
    return 0;
}
