#include "oci/mirrors.h"

#include "core/progress.h"
#include "oci/registries_conf.h"

#include <pthread.h>
#include <stdatomic.h>

/* One image in a mirror. It lives as long as the process, so a mirror that is down is tried
 * once. */
typedef struct endpoint {
    const char *name;
    bool is_insecure;
    pb_location location;
    pb_registry *registry;
    atomic_bool is_down, has_served, has_lacked;
    struct endpoint *next;
} endpoint;

static endpoint *find_or_add(const char *name, bool is_insecure)
{
    static endpoint *all;
    static pb_pool *pool;
    for (endpoint *known = all; known; known = known->next)
        if (pb_equal(known->name, name) && known->is_insecure == is_insecure)
            return known;
    pool = pool ?: pb_pool_new();
    endpoint *self = PB_POOL_NEW(pool, endpoint);
    *self = (endpoint){pb_pool_own(pool, pb_copy(name)), is_insecure, .next = all};
    PB_AUTO_FREE char *reference = pb_format("docker://%s", name);
    if (pb_location_parse_base(pool, reference, ".", &self->location) < 0)
        return NULL;
    /* A first part with no dot or port would be taken for a user of Docker Hub. */
    if (!pb_after(name, self->location.host) && !pb_after(name, "index.docker.io/"))
        return (void)pb_fail("%s does not start with a host that has a dot or a port", name), NULL;
    self->registry =
        pb_registry_new(&self->location, (pb_registry_access){.skip_tls_check = is_insecure});
    return all = self;
}

static endpoint *endpoint_for(const pb_registry_rule *rule, const pb_location *image,
                              const char *location, bool is_insecure)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    PB_AUTO_FREE char *name = pb_registry_rule_rewrite(rule, image, location);
    pthread_mutex_lock(&mutex);
    endpoint *self = find_or_add(name, is_insecure);
    pthread_mutex_unlock(&mutex);
    if (!self)
        (void)pb_context("%s", rule->file);
    return self;
}

int pb_pull_from(pb_registry *registry, const pb_pull *pull)
{
    if (!pull->is_manifest)
        return pb_registry_pull_blob(registry, pull->digest, pull->store);
    pb_digest received;
    int result = pb_registry_pull_manifest(registry, pull->tag ?: pull->digest->text, pull->store,
                                           &received);
    if (result == 0)
        *pull->digest = received;
    return result;
}

static int pull_from_endpoint(endpoint *self, pb_pull pull)
{
    pull.tag = pull.tag ? self->location.tag ?: self->location.digest.text : NULL;
    int result = pb_pull_from(self->registry, &pull);
    if (result == 0 && !atomic_exchange(&self->has_served, true))
        pb_say("base: pulling from %s, as registries.conf says", self->name);
    return result;
}

/* A mirror for tags also gives the layers of a tag that it has answered. */
static bool may_serve(const json_t *mirror, const endpoint *self, const pb_pull *pull)
{
    const char *use = pb_json_text(mirror, "pull-from-mirror");
    return !self->is_down && (pull->tag ? !pb_equal(use, "digest-only")
                                        : !pb_equal(use, "tag-only") || self->has_served);
}

int pb_pull_through_mirrors(pb_registry *registry, const pb_location *image, const pb_pull *pull)
{
    pb_registry_rule rule;
    PB_TRY(pb_registries_conf_find(image, &rule));
    /* A mirror has its own `insecure`, and does not inherit that of its registry. */
    bool skips_checks = pb_registry_access_of(registry).skip_tls_check;
    PB_JSON_EACH (mirror, rule.mirrors) {
        endpoint *self =
            endpoint_for(&rule, image, pb_json_text(mirror, "location"),
                         skips_checks || json_is_true(json_object_get(mirror, "insecure")));
        if (!self)
            return -1;
        if (!may_serve(mirror, self, pull))
            continue;
        int result = pull_from_endpoint(self, *pull);
        if (result == 0)
            return 0;
        if (!atomic_exchange(result < 0 ? &self->is_down : &self->has_lacked, true))
            pb_say("base: warning: the mirror %s is skipped: %s", self->name, pb_error_message());
        pb_error_clear();
    }
    if (rule.is_blocked)
        return pb_registry_rule_refuse(&rule);
    if (!rule.location)
        return pb_pull_from(registry, pull);
    endpoint *moved = endpoint_for(&rule, image, rule.location, skips_checks || rule.is_insecure);
    return moved ? pull_from_endpoint(moved, *pull) : -1;
}
