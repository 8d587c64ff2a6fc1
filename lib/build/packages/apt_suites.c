#include "build/packages/apt_suites.h"

#include "build/packages/apt.h"
#include "build/packages/apt_mirror.h"
#include "build/packages/apt_query.h"

/* apt's priorities. The base's own suite has 500, and a version that is kept has 1001. */
enum { BARRED = -1, LAST_RESORT = 1, IF_NEWER = 500, PREFERRED = 990, CHOSEN = 1002 };

void pb_apt_suites_release(pb_apt_suites *suites)
{
    pb_strings_release(&suites->asked);
    pb_strings_release(&suites->added);
    pb_strings_release(&suites->pinned_requests);
}

const char *pb_apt_suite_of(const char *request)
{
    const char *slash = strrchr(request, '/');
    return slash && pb_only(slash + 1, PB_ALNUM ".-_") ? slash + 1 : NULL;
}

int pb_apt_suites_add(pb_apt_suites *suites, const pb_runner *runner, const pb_strings *listed,
                      const pb_strings *requests)
{
    PB_EACH (request, *requests) {
        const char *suite = pb_apt_suite_of(*request);
        if (!suite || !pb_strings_has(listed, suite) || pb_strings_has(&suites->asked, suite))
            continue;
        pb_strings_add(&suites->asked, suite);
        int is_new = pb_apt_mirror_add_suite(runner, suite);
        PB_TRY(is_new);
        if (is_new)
            pb_strings_add(&suites->added, suite);
    }
    return 0;
}

/* `chosen` maps names to versions, and may be NULL. The base's own suites never get a lower
 * priority. */
static int prefer(const pb_apt_suites *suites, const pb_runner *runner, int priority,
                  json_t *chosen)
{
    PB_AUTO_FREE char *versions = pb_apt_version_preferences(chosen, CHOSEN);
    PB_AUTO(pb_buffer) text = {0};
    PB_EACH (suite, priority < IF_NEWER ? suites->added : suites->asked)
        pb_buffer_printf(&text, "Package: *\nPin: release %s\nPin-Priority: %d\n\n", *suite,
                         priority);
    pb_buffer_printf(&text, "%s", versions);
    /* If two stanzas match a version, the first counts. */
    return pb_file_put(runner->sandbox.injected, "etc/apt/preferences.d/000primusbuild-suites",
                       text.data);
}

/* Returns apt's exit status, or -1. `found`, which may be NULL, gets the versions that it takes. */
static int try_requests(const pb_apt_suites *suites, pb_runner *runner, int priority,
                        json_t *chosen, json_t *found)
{
    PB_TRY(prefer(suites, runner, priority, chosen));
    PB_AUTO(pb_strings) argv = pb_apt_list_command(&suites->pinned_requests);
    PB_AUTO(pb_buffer) output = {0};
    int status = pb_apt_query(runner, &argv, &output);
    if (status || !found)
        return status;
    PB_AUTO_JSON json_t *list = json_array();
    PB_TRY(pb_apt_read_uris(pb_buffer_text(&output), list));
    PB_JSON_EACH (package, list)
        json_object_set(found, pb_json_text(package, "name"), json_object_get(package, "version"));
    return 0;
}

/* Removes packages from `chosen` if the base's suite can supply them. Each of `keys` is a package's
 * name, or a version that several packages share. */
static int drop_needless(const pb_apt_suites *suites, pb_runner *runner, json_t *chosen,
                         const pb_strings *keys)
{
    if (!keys->count)
        return 0;
    PB_AUTO_JSON json_t *rest = json_object();
    const char *name;
    json_t *version;
    json_object_foreach (chosen, name, version)
        if (!pb_strings_has(keys, name) && !pb_strings_has(keys, json_string_value(version)))
            json_object_set(rest, name, version);
    int status = try_requests(suites, runner, BARRED, rest, NULL);
    if (status == 0)
        return json_object_clear(chosen), json_object_update(chosen, rest);
    if (status < 0 || keys->count == 1)
        return PB_MIN(status, 0);
    size_t half = keys->count / 2;
    PB_TRY(drop_needless(suites, runner, chosen, &(pb_strings){keys->items, half}));
    return drop_needless(suites, runner, chosen,
                         &(pb_strings){keys->items + half, keys->count - half});
}

/* Packages from one Debian source often depend on each other's exact version, so they are dropped
 * together. Dropping one may make another unneeded, so this repeats until nothing changes. */
static int minimise(const pb_apt_suites *suites, pb_runner *runner, json_t *chosen)
{
    for (size_t before = SIZE_MAX; json_object_size(chosen) < before;) {
        before = json_object_size(chosen);
        PB_AUTO(pb_strings) names = {0};
        PB_AUTO(pb_strings) versions = {0};
        PB_AUTO(pb_strings) shared = {0};
        const char *name;
        json_t *version;
        json_object_foreach (chosen, name, version) {
            const char *text = json_string_value(version);
            pb_strings_add(&names, name);
            if (!pb_strings_has(&shared, text))
                pb_strings_add(pb_strings_has(&versions, text) ? &shared : &versions, text);
        }
        PB_TRY(drop_needless(suites, runner, chosen, &shared));
        PB_TRY(drop_needless(suites, runner, chosen, &names));
    }
    return 0;
}

/* This avoids most runs of apt's solver. */
static int drop_those_of_the_base(const pb_apt_suites *suites, pb_runner *runner, json_t *chosen)
{
    PB_AUTO(pb_strings) names = {0};
    const char *name;
    json_t *version;
    json_object_foreach (chosen, name, version)
        pb_strings_add(&names, name);
    PB_AUTO_JSON json_t *usual = json_object();
    PB_TRY(prefer(suites, runner, BARRED, NULL) ?: pb_apt_find_candidates(runner, &names, usual));
    json_object_foreach (usual, name, version)
        if (json_equal(version, json_object_get(chosen, name)))
            json_object_del(chosen, name);
    PB_EACH (request, suites->pinned_requests) {
        PB_AUTO_FREE char *plain = pb_copy_n(*request, strcspn(*request, ":="));
        json_object_del(chosen, plain);
    }
    return 0;
}

/* Even the lowest priority that gives a solution may take too many packages from the other
 * suites. */
static int choose(const pb_apt_suites *suites, pb_runner *runner, json_t *versions, json_t *chosen)
{
    static const int priorities[] = {LAST_RESORT, IF_NEWER, PREFERRED};
    PB_TRY(pb_apt_keep_versions(runner, versions));
    int status = 1;
    for (size_t i = 0; status > 0 && i < PB_COUNT(priorities); i++)
        status = try_requests(suites, runner, priorities[i], NULL, chosen);
    return status ?: drop_those_of_the_base(suites, runner, chosen) ?: minimise(suites, runner, chosen);
}

/* Given NAME/SUITE, apt takes some dependencies from that suite needlessly, and misses others. So
 * it is given NAME=VERSION. */
static int name_versions(pb_apt_suites *suites, pb_runner *runner, const json_t *versions,
                         pb_strings *requests)
{
    PB_AUTO(pb_strings) all = *requests;
    *requests = (pb_strings){0};
    PB_EACH (request, all) {
        const char *suite = pb_apt_suite_of(*request);
        if (!suite || !pb_strings_has(&suites->asked, suite)) {
            pb_strings_add(requests, *request);
            continue;
        }
        PB_AUTO_JSON json_t *found = json_object();
        PB_AUTO(pb_strings) one = {0};
        pb_strings_add(&one, *request);
        PB_TRY(pb_apt_find_candidates(runner, &one, found));
        int length = (int)(suite - 1 - *request);
        if (!json_object_size(found))
            return pb_fail("the suite %s has no package %.*s", suite, length, *request);
        const char *name, *cpu = memchr(*request, ':', length);
        json_t *version;
        json_object_foreach (found, name, version) {
            const char *text = json_string_value(version);
            PB_TRY(pb_apt_keep_in_suite(runner, name, suite, pb_json_text(versions, name), &text));
            pb_strings_addf(&suites->pinned_requests, "%s%.*s=%s", name,
                            cpu ? (int)(suite - 1 - cpu) : 0, cpu ?: "", text);
        }
    }
    pb_strings_extend(requests, (const char *const *)suites->pinned_requests.items);
    return 0;
}

int pb_apt_suites_confine(pb_apt_suites *suites, pb_runner *runner, json_t *versions,
                          pb_strings *requests)
{
    if (!suites->asked.count)
        return 0;
    PB_TRY(name_versions(suites, runner, versions, requests));
    PB_AUTO_JSON json_t *chosen = json_object();
    int status = choose(suites, runner, versions, chosen);
    if (status > 0 && json_object_size(versions))
        status = choose(suites, runner, NULL, chosen);
    PB_TRY(status);
    return prefer(suites, runner, status ? IF_NEWER : BARRED, chosen);
}
