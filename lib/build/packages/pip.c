#include "build/packages/packages.h"
#include "source/pypi.h"
#include "source/url.h"

static const pb_packages *packages(const pb_package_set *set)
{
    return &set->pip;
}

static int describe(pb_step *step, json_t *request)
{
    pb_package_step *self = step->detail;
    const char *index = self->set->pip_index.text;
    if (index) {
        PB_AUTO_FREE char *public_index = pb_url_redact(index);
        pb_json_set_text(request, "index", public_index);
        pb_strings_add(&self->files.logins, index);
    }
    if (pb_getenv("PIP_INDEX_URL"))
        pb_strings_add(&self->files.logins, getenv("PIP_INDEX_URL"));
    if (self->set->pip_no_deps)
        json_object_set_new(request, "no_deps", json_true());
    return 0;
}

static int write_constraints(const pb_job *job, json_t *versions)
{
    PB_AUTO(pb_buffer) text = {0};
    const char *name;
    json_t *version;
    json_object_foreach (versions, name, version)
        pb_buffer_printf(&text, "%s==%s\n", name, json_string_value(version) ?: "");
    return pb_file_put(job->sandbox.own, "constraints", pb_buffer_text(&text));
}

static int read_report(const pb_job *job, json_t *list)
{
    const pb_package_step *self = job->step->detail;
    PB_AUTO_FREE char *path = pb_path_join(job->sandbox.own, "report");
    PB_AUTO_JSON json_t *report = pb_json_read(path);
    if (!report)
        return -1;
    PB_JSON_EACH (item, json_object_get(report, "install")) {
        const json_t *metadata = json_object_get(item, "metadata");
        const json_t *download = json_object_get(item, "download_info");
        const json_t *archive = json_object_get(download, "archive_info");
        const char *url = pb_json_text(download, "url") ?: "",
                   *version = pb_json_text(metadata, "version");
        PB_AUTO_FREE char *name = pb_pypi_normal_name(pb_json_text(metadata, "name") ?: "");
        if (!archive || !version || !pb_after(url, "http"))
            return pb_fail(
                "pip would take %s from a place that cannot be pinned; make it a component", name);
        const char *hash = pb_json_text(json_object_get(archive, "hashes"), "sha256")
                               ?: pb_after(pb_json_text(archive, "hash") ?: "", "sha256=");
        pb_digest digest = {""};
        PB_AUTO_FREE char *with_login = pb_package_files_url(&self->files, url);
        PB_TRY(hash ? pb_digest_parse(hash, &digest)
                    : pb_build_download(job->step->build, NULL, with_login, &digest));
        pb_package_files_add(list, name, version, url, &digest);
    }
    return 0;
}

static int require_pip(pb_job *job)
{
    PB_AUTO(pb_buffer) help = {0};
    job->capture = &help;
    int status = pb_job_has_program(job, "python3")
                     ? pb_job_try(job, PB_ARGV("python3", "-m", "pip", "install", "--help"))
                     : 1;
    job->capture = NULL;
    if (status > 0)
        return pb_fail("there is no python3 with pip below this step; add python3-pip under apt");
    if (status == 0 && !strstr(pb_buffer_text(&help), "--report"))
        return pb_fail("the image's pip is older than 22.2, and cannot say what it would install; "
                       "use a base with a newer one");
    return status < 0 || ftruncate(job->log, 0) < 0 ? -1 : 0;
}

static int resolve(pb_job *job, const pb_strings *names, json_t *versions, json_t *list)
{
    const pb_package_step *self = job->step->detail;
    PB_TRY(require_pip(job));
    /* A host without pip leaves the choice of index to the image. */
    PB_AUTO_FREE char *host_index = NULL;
    if (self->set->pip_index.text || pb_pypi_find_index(&host_index) == 0)
        pb_env_set(&job->env, "PIP_INDEX_URL", self->set->pip_index.text ?: host_index);
    PB_AUTO(pb_strings)
    argv = pb_split(
        "python3 -m pip install --dry-run --no-cache-dir --progress-bar off --report " PB_INSIDE
        "/report --constraint " PB_INSIDE "/constraints",
        " ");
    if (self->set->pip_no_deps)
        pb_strings_add(&argv, "--no-deps");
    pb_strings_extend(&argv, (const char *const *)names->items);
    PB_AUTO(pb_buffer) output = {0};
    int status = pb_packages_try_keeping(job, (const char *const *)argv.items, versions,
                                         write_constraints, &output);
    return status > 0   ? pb_job_failure(job, "pip", status)
           : status < 0 ? -1
                        : read_report(job, list);
}

/* Wheels go first, since a source distribution may need them to build. Packages are asked for by
 * name, or pip would record our folder as their origin. */
static int install(pb_job *job, const pb_strings *files)
{
    const pb_package_step *self = job->step->detail;
    for (int wheels = 1; wheels >= 0; wheels--) {
        PB_AUTO(pb_strings)
        argv = pb_split("python3 -m pip install --no-index --no-deps --no-build-isolation "
                        "--no-cache-dir --find-links " PB_PACKAGE_FOLDER,
                        " ");
        size_t options = argv.count;
        PB_JSON_EACH (package, self->files.list)
            if (pb_ends_with(files->items[package_index], ".whl") == wheels)
                pb_strings_addf(&argv, "%s===%s", pb_json_text(package, "name"),
                                pb_json_text(package, "version"));
        if (argv.count > options && pb_job_run(job, "pip", (const char *const *)argv.items) < 0)
            return wheels
                       ? -1
                       : pb_hint("a package without a wheel is built here with no network, "
                                 "so its build tools must be listed too; or make it a component");
    }
    return 0;
}

const pb_package_manager pb_pip = {"pip",    packages, pb_pypi_normal_name,
                                   describe, resolve,  install};
