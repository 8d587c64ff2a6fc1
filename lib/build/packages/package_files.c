#include "build/packages/package_files.h"

#include "core/progress.h"
#include "core/threads.h"
#include "source/url.h"

enum { PARALLEL_DOWNLOADS = 8 };

void pb_package_files_add(json_t *list, const char *name, const char *version, const char *url,
                          const pb_digest *digest)
{
    PB_AUTO_FREE char *public_url = pb_url_redact(url);
    json_array_append_new(list, json_pack("{s:s, s:s, s:s, s:s}", "name", name, "version", version,
                                          "url", public_url, "sha256", pb_digest_hex(digest)));
}

static pb_digest digest_of(const json_t *package)
{
    pb_digest digest = {""};
    pb_digest_parse(pb_json_text(package, "sha256"), &digest);
    return digest;
}

int pb_package_files_adopt(pb_package_files *files, const json_t *pin, pb_step *step,
                           pb_digest *pin_id)
{
    files->list = json_object_get(pin, "packages");
    if (!json_is_array(files->list))
        return pb_lock_damaged(step->build->lock, files->owner);
    PB_AUTO(pb_hasher) hasher = {0};
    pb_hasher_printf(&hasher, "%s", pin_id->text);
    PB_JSON_EACH (package, files->list) {
        pb_digest digest = digest_of(package);
        const char *name = pb_json_text(package, "name"),
                   *version = pb_json_text(package, "version");
        if (!name || !version || !pb_json_text(package, "url") || !*digest.text)
            return pb_lock_damaged(step->build->lock, files->owner);
        PB_AUTO_FREE char *input = pb_format("the package %s", name);
        const char *other = pb_json_text(step->inputs, input); /* for another architecture */
        pb_step_input(step, input, "%s%s%s %s", other ?: "", other ? " " : "", version,
                      digest.text);
        pb_hasher_printf(&hasher, "%s", digest.text);
    }
    if (json_array_size(files->list))
        *pin_id = pb_hasher_finish(&hasher);
    return 0;
}

char *pb_package_files_url(const pb_package_files *files, const char *url)
{
    char *with_login = NULL;
    PB_EACH (login, files->logins)
        with_login = with_login ?: pb_url_with_login(url, *login);
    return with_login ?: pb_copy(url);
}

typedef struct {
    const pb_package_files *files;
    const pb_build *build;
} download_job;

static int download(size_t index, void *context)
{
    const download_job *job = context;
    const json_t *package = json_array_get(job->files->list, index);
    PB_AUTO_FREE char *url = pb_package_files_url(job->files, pb_json_text(package, "url"));
    pb_digest digest = digest_of(package);
    return pb_build_download(job->build, job->files->owner, url, &digest);
}

int pb_package_files_fetch(const pb_package_files *files, const pb_step *step)
{
    size_t missing = 0;
    PB_JSON_EACH (package, files->list) {
        pb_digest digest = digest_of(package);
        missing += !pb_store_has_blob(&step->build->store, &digest, -1);
    }
    if (!missing)
        return 0;
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, step->name, "downloading %zu package%s", missing, missing > 1 ? "s" : "");
    pb_task_announce(&task);
    return pb_parallel_for(json_array_size(files->list), PARALLEL_DOWNLOADS, download,
                           &(download_job){files, step->build});
}

int pb_package_files_place(const pb_package_files *files, const pb_job *job, pb_strings *paths)
{
    PB_AUTO_FREE char *dir = pb_path_join(job->sandbox.own, pb_path_name(PB_PACKAGE_FOLDER));
    PB_TRY(pb_make_directories(dir));
    PB_JSON_EACH (package, files->list) {
        pb_digest digest = digest_of(package);
        PB_AUTO_FREE char *blob = pb_store_blob_path(&job->step->build->store, &digest);
        PB_AUTO_FREE char *name = pb_url_file_name(pb_json_text(package, "url"));
        PB_AUTO_FREE char *path = pb_path_join(dir, name);
        PB_TRY(pb_store_check_old_blob(&job->step->build->store, &digest));
        PB_TRY(pb_file_link_or_copy(blob, path));
        pb_strings_addf(paths, PB_PACKAGE_FOLDER "/%s", name);
    }
    return 0;
}
