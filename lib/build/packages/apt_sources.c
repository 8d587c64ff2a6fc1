#include "build/packages/apt_sources.h"

#include "build/packages/apt_suites.h"
#include "build/packages/packages.h"
#include "source/url.h"

typedef PB_LIST(const pb_package_set *) package_sets;

/* Sources and keys apply to their own set of packages, and to every set above it. */
static package_sets sets_up_to(const pb_step *step)
{
    package_sets sets = {0};
    const pb_package_set *shared = &step->build->recipe->packages;
    PB_PUSH(sets, shared);
    for (size_t i = 0; i <= step->below.count; i++) {
        const pb_package_step *other =
            pb_package_step_of(i < step->below.count ? step->below.items[i] : step);
        if (other && other->set != sets.items[sets.count - 1])
            PB_PUSH(sets, other->set);
    }
    pb_pool_own(step->build->pool, sets.items);
    return sets;
}

pb_strings pb_apt_listed_suites(const pb_step *step)
{
    pb_strings suites = {0};
    package_sets sets = sets_up_to(step);
    PB_EACH (set, sets)
        PB_EACH (suite, (*set)->apt_suites)
            pb_strings_add(&suites, suite->text);
    return suites;
}

/* A suite that no package of the step names does not affect the step's pin. */
static int describe_suites(const pb_step *step, json_t *request)
{
    const pb_package_set *set = pb_package_step_of(step)->set;
    package_sets sets = sets_up_to(step);
    PB_EACH (lower, sets)
        PB_EACH (suite, (*lower)->apt_suites)
            if (!pb_only(suite->text, PB_ALNUM ".-_"))
                return pb_fail_at(suite->at, "a suite is one name, such as experimental; a whole "
                                             "`deb` line goes under apt_sources");
    PB_AUTO(pb_strings) listed = pb_apt_listed_suites(step);
    PB_AUTO(pb_strings) asked = {0};
    PB_EACH (package, set->apt) {
        const char *suite = pb_apt_suite_of(package->name.text);
        if (suite && pb_strings_has(&listed, suite) && !pb_strings_has(&asked, suite))
            pb_strings_add(&asked, suite);
    }
    pb_strings_sort(&asked);
    return asked.count ? json_object_set_new(request, "suites", pb_json_from_strings(&asked)) : 0;
}

int pb_apt_sources_describe(pb_step *step, json_t *request)
{
    pb_package_step *self = step->detail;
    package_sets sets = sets_up_to(step);
    if (step->build->recipe->debian_mirror.text)
        pb_strings_add(&self->files.logins, step->build->recipe->debian_mirror.text);
    PB_EACH (set, sets)
        PB_EACH (source, (*set)->apt_sources) {
            PB_AUTO(pb_strings) words = pb_split(source->text, " \t");
            if (!words.count || !pb_equal(words.items[0], "deb") || strchr(source->text, '\n'))
                return pb_fail_at(source->at,
                                  "an apt source is one line: deb [OPTIONS] URL SUITE COMPONENTS");
            pb_strings_extend(&self->files.logins, (const char *const *)words.items);
            PB_AUTO_FREE char *line = pb_url_redact_words(source->text);
            json_array_append_new(pb_json_member(request, "sources", json_array()),
                                  json_string(line));
        }
    return describe_suites(step, request);
}

int pb_apt_sources_inject(const pb_runner *runner)
{
    package_sets sets = sets_up_to(runner->step);
    PB_AUTO(pb_buffer) sources = {0};
    PB_EACH (set, sets) {
        PB_EACH (source, (*set)->apt_sources)
            pb_buffer_printf(&sources, "%s\n", source->text);
        PB_EACH (file, (*set)->apt_keys) {
            PB_AUTO(pb_buffer) key = {0};
            if (pb_file_read(file->text, 16 << 20, &key) < 0)
                return pb_error_locate(file->at);
            /* apt tells an armored key from a binary one by the file's extension. */
            PB_AUTO_FREE char *path =
                pb_format("%s/etc/apt/trusted.gpg.d/%.12s.%s", runner->sandbox.injected,
                          pb_digest_of(key.data, key.size).text + strlen("sha256:"),
                          strstr(key.data, "-----BEGIN PGP") ? "asc" : "gpg");
            PB_TRY(pb_make_parent(path));
            PB_TRY(pb_file_write(path, key.data, key.size));
        }
    }
    return pb_file_put(runner->sandbox.injected, "etc/apt/sources.list.d/primusbuild.list",
                       pb_buffer_text(&sources));
}
