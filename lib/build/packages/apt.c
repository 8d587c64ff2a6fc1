#include "build/packages/apt.h"

#include "build/packages/apt_sources.h"
#include "build/packages/apt_suites.h"
#include "build/packages/packages.h"
#include "core/process.h"
#include "core/progress.h"
#include "sandbox/boundary.h"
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

int pb_apt_inject_settings(const pb_runner *runner)
{
    const pb_sandbox *sandbox = &runner->sandbox;
    if (!pb_stack_has(&sandbox->stack, "/etc/apt/apt.conf.d"))
        return 0;
    /* With a single uid, apt cannot switch to its own user. */
    PB_AUTO(pb_buffer) settings = {0};
    pb_buffer_printf(&settings, "APT::Sandbox::User \"root\";\nDpkg::Use-Pty \"false\";\n"
                                "Dpkg::Options:: \"--force-unsafe-io\";\n");
    if (runner->network) {
        PB_AUTO_FREE char *host = pb_apt_host_settings();
        pb_buffer_printf(&settings, "%sAcquire::Languages \"none\";\n", host);
        if (pb_equal(pb_env_get(&runner->env, "SSL_CERT_FILE"), PB_CERTIFICATES))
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

char *pb_apt_version_preferences(json_t *versions, int priority)
{
    PB_AUTO(pb_buffer) text = {0};
    const char *name;
    json_t *version;
    json_object_foreach (versions, name, version)
        pb_buffer_printf(&text, "Package: %s\nPin: version %s\nPin-Priority: %d\n\n", name,
                         json_string_value(version) ?: "", priority);
    return pb_copy(pb_buffer_text(&text));
}

int pb_apt_keep_versions(const pb_runner *runner, json_t *versions)
{
    PB_AUTO_FREE char *text = pb_apt_version_preferences(versions, 1001);
    return pb_file_put(runner->sandbox.injected, "etc/apt/preferences.d/00primusbuild", text);
}

pb_strings pb_apt_list_command(const pb_strings *names)
{
    pb_strings argv = pb_split("apt-get " PB_APT_STATE_OPTIONS " " PB_APT_LIST_OPTIONS
                               " --no-install-recommends --allow-downgrades install",
                               " ");
    pb_strings_extend(&argv, (const char *const *)names->items);
    return argv;
}

/* NAME/SUITE wins over a plain NAME, so that `unless` and `when` can choose between the two. */
static pb_strings without_overruled(const pb_strings *names)
{
    pb_strings requests = {0};
    pb_strings_extend(&requests, (const char *const *)names->items);
    PB_EACH (name, *names) {
        PB_AUTO_FREE char *plain = pb_copy_n(*name, strcspn(*name, "/"));
        if (pb_apt_suite_of(*name))
            pb_strings_remove(&requests, plain);
    }
    return requests;
}

static int hint_suites(const pb_strings *listed, const pb_strings *names)
{
    PB_EACH (name, *names)
        if (pb_apt_suite_of(*name) && !pb_strings_has(listed, pb_apt_suite_of(*name)))
            return pb_hint("%s asks for a suite; if the base's sources lack it, list it under "
                           "apt_suites",
                           *name);
    return listed->count ? pb_hint("a package comes from one of apt_suites only if it is written "
                                   "as NAME/SUITE, or if such a package needs it")
                         : -1;
}

static int list_files(pb_runner *runner, const pb_strings *names, json_t *versions, json_t *list)
{
    PB_AUTO(pb_strings) listed = pb_apt_listed_suites(runner->step);
    PB_AUTO(pb_apt_suites) suites = {0};
    PB_TRY(pb_apt_suites_add(&suites, runner, &listed, names));
    PB_AUTO(pb_strings)
    update = pb_split("apt-get " PB_APT_STATE_OPTIONS
                      " -o APT::Update::Error-Mode=any --no-list-cleanup update",
                      " ");
    PB_TRY(pb_runner_run(runner, "apt-get update", (const char *const *)update.items));
    PB_AUTO(pb_strings) requests = without_overruled(names);
    PB_TRY(pb_apt_suites_confine(&suites, runner, versions, &requests));
    PB_AUTO(pb_strings) install = pb_apt_list_command(&requests);
    PB_AUTO(pb_buffer) output = {0};
    int status = pb_packages_try_keeping(runner, (const char *const *)install.items, versions,
                                         pb_apt_keep_versions, &output);
    if (status > 0) {
        /* apt names the broken dependency only without -qq. */
        pb_strings_remove(&install, "-qq");
        pb_runner_try(runner, (const char *const *)install.items);
        return pb_runner_failure(runner, "apt-get", status), hint_suites(&listed, names);
    }
    return status < 0 ? -1 : pb_apt_read_uris(pb_buffer_text(&output), list);
}

static int make_state_folders(const pb_runner *runner)
{
    PB_TRY(pb_boundary_put(&runner->sandbox, PB_INSIDE "/apt/archives/partial/.keep", ""));
    return pb_boundary_put(&runner->sandbox, PB_INSIDE "/apt/lists/partial/.keep", "");
}

static int resolve(pb_runner *runner, const pb_strings *names, json_t *versions, json_t *list)
{
    if (!pb_runner_has_program(runner, "apt-get"))
        return pb_fail("the base has no apt-get; use a Debian or Ubuntu base, or a component");
    PB_TRY(pb_apt_sources_inject(runner));
    /* The package indexes move from step to step, so that one build downloads them once. */
    PB_AUTO_FREE char *kept = pb_path_join(runner->step->build->store.work.path, "apt-lists");
    PB_AUTO_FREE char *in_sandbox = NULL;
    PB_TRY(pb_make_directories(kept));
    PB_TRY(pb_boundary_clear_path(&runner->sandbox, PB_INSIDE "/apt/lists", &in_sandbox));
    if (rename(kept, in_sandbox) < 0)
        return pb_fail_errno("cannot move %s", kept);
    PB_TRY(make_state_folders(runner));
    PB_TRY(list_files(runner, names, versions, list));
    return pb_boundary_take_folder(&runner->sandbox, PB_INSIDE "/apt/lists", kept);
}

static int install(pb_runner *runner)
{
    PB_AUTO(pb_strings)
    argv = pb_split("apt-get " PB_APT_STATE_OPTIONS
                    " -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts=/dev/null "
                    "-o Dpkg::Options::=--force-confold --yes --no-install-recommends "
                    "--allow-downgrades install",
                    " ");
    PB_TRY(pb_package_files_place(&pb_package_step_of(runner->step)->files, runner, &argv));
    PB_TRY(make_state_folders(runner));
    return pb_runner_run(runner, "apt-get", (const char *const *)argv.items);
}

const pb_package_manager pb_apt = {"apt",   packages, package_name, pb_apt_sources_describe,
                                   resolve, install};
