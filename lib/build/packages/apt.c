#include "build/packages/apt.h"

#include "build/packages/packages.h"
#include "core/process.h"
#include "core/progress.h"
#include "sandbox/stack.h"
#include "source/url.h"

char *pb_apt_host_settings(void)
{
    static const char *const passed[] = {
        "Check-",         "Min-ValidTime", "Max-FutureTime",      "Retries",
        "ForceIPv",       "http::Proxy ",  "http::Proxy::",       "https::Proxy ",
        "https::Proxy::", "http::Timeout", "http::Pipeline-Depth"};
    PB_AUTO(pb_buffer) dump = {0};
    pb_process_run(&(pb_command){PB_ARGV("apt-config", "dump", "Acquire"), .output = &dump});
    PB_AUTO(pb_strings) lines = pb_split(pb_buffer_text(&dump), "\n");
    PB_AUTO(pb_buffer) settings = {0};
    PB_EACH (line, lines)
        for (size_t i = 0; i < PB_COUNT(passed); i++)
            if (pb_after(pb_after(*line, "Acquire::") ?: "", passed[i]))
                pb_buffer_printf(&settings, "%s\n", *line);
    return pb_buffer_take(&settings);
}

int pb_apt_inject_settings(const pb_job *job)
{
    const pb_sandbox *sandbox = &job->sandbox;
    if (!pb_stack_has(&sandbox->stack, "/etc/apt/apt.conf.d"))
        return 0;
    /* With a single uid, apt cannot switch to its own user. */
    PB_AUTO(pb_buffer) settings = {0};
    pb_buffer_printf(&settings, "APT::Sandbox::User \"root\";\nDpkg::Use-Pty \"false\";\n"
                                "Dpkg::Options:: \"--force-unsafe-io\";\n");
    if (job->network) {
        PB_AUTO_FREE char *host = pb_apt_host_settings();
        pb_buffer_printf(&settings, "%sAcquire::Languages \"none\";\n", host);
        if (pb_equal(pb_env_get(&job->env, "SSL_CERT_FILE"), PB_CERTIFICATES))
            pb_buffer_printf(&settings, "Acquire::https::CaInfo \"" PB_CERTIFICATES "\";\n");
    }
    PB_TRY(pb_file_put(sandbox->injected, "etc/apt/apt.conf.d/00primusbuild", settings.data));
    /* This stops packages from starting their services. */
    PB_AUTO_FREE char *policy = NULL;
    free(pb_stack_find(&sandbox->stack, "/usr/sbin/policy-rc.d", &policy));
    PB_TRY(pb_file_put(sandbox->injected, policy, "#!/bin/sh\nexit 101\n"));
    PB_AUTO_FREE char *path = pb_path_join(sandbox->injected, policy);
    return chmod(path, 0755) < 0 ? pb_fail_errno("cannot write %s", path) : 0;
}

/* A line is: 'URL' NAME_VERSION_ARCHITECTURE.deb SIZE SHA256:HEX */
int pb_apt_read_uris(const char *text, json_t *list)
{
    PB_AUTO(pb_strings) lines = pb_split(text, "\r\n");
    PB_EACH (line, lines) {
        if (**line != '\'')
            continue;
        PB_AUTO(pb_strings) words = pb_split(*line, "' ");
        PB_AUTO_FREE char *file = pb_url_file_name(words.count > 1 ? words.items[1] : "");
        PB_AUTO(pb_strings) parts = pb_split(file, "_");
        pb_digest digest;
        if (words.count != 4 || parts.count != 3 ||
            pb_digest_parse(pb_after(words.items[3], "SHA256:"), &digest) < 0)
            return pb_fail("apt gives no SHA-256 for %s, so it cannot be pinned; the repository's "
                           "index needs SHA256 fields",
                           file);
        pb_package_files_add(list, parts.items[0], parts.items[1], words.items[0], &digest);
    }
    return 0;
}

static const pb_packages *packages(const pb_package_set *set)
{
    return &set->apt;
}

static char *package_name(const char *requirement)
{
    return pb_copy_n(requirement, strcspn(requirement, "=/:"));
}

typedef PB_LIST(const pb_package_set *) package_sets;

/* Sources and keys serve their own set and every one above it. */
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

static int describe(pb_step *step, json_t *request)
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
    return 0;
}

static int inject_sources(const pb_job *job)
{
    package_sets sets = sets_up_to(job->step);
    PB_AUTO(pb_buffer) sources = {0};
    PB_EACH (set, sets) {
        PB_EACH (source, (*set)->apt_sources)
            pb_buffer_printf(&sources, "%s\n", source->text);
        PB_EACH (file, (*set)->apt_keys) {
            PB_AUTO(pb_buffer) key = {0};
            if (pb_file_read(file->text, 16 << 20, &key) < 0)
                return pb_error_locate(file->at);
            /* apt tells the two forms of a key by the name's ending. */
            PB_AUTO_FREE char *path =
                pb_format("%s/etc/apt/trusted.gpg.d/%.12s.%s", job->sandbox.injected,
                          pb_digest_of(key.data, key.size).text + strlen("sha256:"),
                          strstr(key.data, "-----BEGIN PGP") ? "asc" : "gpg");
            PB_TRY(pb_make_parent(path));
            PB_TRY(pb_file_write(path, key.data, key.size));
        }
    }
    return pb_file_put(job->sandbox.injected, "etc/apt/sources.list.d/primusbuild.list",
                       pb_buffer_text(&sources));
}

static int inject_preferences(const pb_job *job, json_t *versions)
{
    PB_AUTO(pb_buffer) text = {0};
    const char *name;
    json_t *version;
    json_object_foreach (versions, name, version)
        pb_buffer_printf(&text, "Package: %s\nPin: version %s\nPin-Priority: 1001\n\n", name,
                         json_string_value(version) ?: "");
    return pb_file_put(job->sandbox.injected, "etc/apt/preferences.d/00primusbuild",
                       pb_buffer_text(&text));
}

#define STATE_OPTIONS "-o Dir::State::Lists=" PB_INSIDE "/apt/lists -o Dir::Cache=" PB_INSIDE "/apt"

static int list_files(pb_job *job, const pb_strings *names, json_t *versions, json_t *list)
{
    PB_AUTO(pb_strings)
    update = pb_split(
        "apt-get " STATE_OPTIONS " -o APT::Update::Error-Mode=any --no-list-cleanup update", " ");
    PB_TRY(pb_job_run(job, "apt-get update", (const char *const *)update.items));
    PB_AUTO(pb_strings)
    install = pb_split("apt-get " STATE_OPTIONS " " PB_APT_LIST_OPTIONS
                       " --no-install-recommends --allow-downgrades install",
                       " ");
    pb_strings_extend(&install, (const char *const *)names->items);
    PB_AUTO(pb_buffer) output = {0};
    int status = pb_packages_try_keeping(job, (const char *const *)install.items, versions,
                                         inject_preferences, &output);
    if (status > 0) {
        /* Only when it is not quiet does apt say which dependency is at fault. */
        pb_strings_remove(&install, "-qq");
        pb_job_try(job, (const char *const *)install.items);
        return pb_job_failure(job, "apt-get", status);
    }
    return status < 0 ? -1 : pb_apt_read_uris(pb_buffer_text(&output), list);
}

static int resolve(pb_job *job, const pb_strings *names, json_t *versions, json_t *list)
{
    if (!pb_job_has_program(job, "apt-get"))
        return pb_fail("the base has no apt-get; use a Debian or Ubuntu base, or a component");
    PB_TRY(inject_sources(job));
    /* The indexes are lent to each step in turn, so that one build downloads them once. */
    PB_AUTO_FREE char *kept = pb_path_join(job->step->build->store.work.path, "apt-lists");
    PB_AUTO_FREE char *partial = pb_path_join(kept, "partial");
    PB_AUTO_FREE char *lent = pb_path_join(job->sandbox.own, "apt/lists");
    PB_TRY(pb_make_directories(partial));
    PB_TRY(pb_file_put(job->sandbox.own, "apt/archives/partial/.keep", ""));
    if (rename(kept, lent) < 0)
        return pb_fail_errno("cannot move %s", kept);
    int result = list_files(job, names, versions, list);
    rename(lent, kept);
    return result;
}

static int install(pb_job *job)
{
    PB_AUTO(pb_strings)
    argv = pb_split("apt-get " STATE_OPTIONS
                    " -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts=/dev/null "
                    "-o Dpkg::Options::=--force-confold --yes --no-install-recommends "
                    "--allow-downgrades install",
                    " ");
    PB_TRY(pb_package_files_place(&pb_package_step_of(job->step)->files, job, &argv));
    PB_TRY(pb_file_put(job->sandbox.own, "apt/archives/partial/.keep", ""));
    PB_TRY(pb_file_put(job->sandbox.own, "apt/lists/partial/.keep", ""));
    return pb_job_run(job, "apt-get", (const char *const *)argv.items);
}

const pb_package_manager pb_apt = {"apt", packages, package_name, describe, resolve, install};
