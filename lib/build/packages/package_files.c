#include "build/packages/package_files.h"

#include "build/sources/sources.h"
#include "core/progress.h"
#include "core/threads.h"
#include "source/url.h"

enum { PARALLEL_DOWNLOADS = 8 };

void pb_package_files_release(pb_package_files *files)
{
    pb_strings_release(&files->logins);
    json_decref(files->local);
}

void pb_package_files_add(json_t *list, const char *name, const char *version, const char *url,
                          const pb_digest *digest)
{
    PB_AUTO_FREE char *public_url = pb_url_redact(url);
    json_array_append_new(list, json_pack("{s:s, s:s, s:s, s:s}", "name", name, "version", version,
                                          "url", public_url, "sha256", pb_digest_hex(digest)));
}

/* A wheel may have gigabytes, so its SHA-256 is cached under the store's fast digest of the
 * file. */
int pb_package_files_add_local(pb_package_files *files, const pb_build *build, const char *name,
                               const char *path, pb_digest *digest)
{
    files->local = files->local ?: json_object();
    pb_json_set_text(files->local, name, path);
    pb_digest key;
    PB_TRY(pb_local_digest(&(pb_local){path, .hidden = &(pb_strings){0}, true}, build->store.memos,
                           &key));
    PB_AUTO_JSON json_t *known = pb_store_get_record(&build->store, &key);
    if (known)
        return pb_digest_parse(pb_json_text(known, "sha256"), digest);
    PB_TRY(pb_digest_of_file(path, digest));
    known = json_pack("{s:s}", "sha256", pb_digest_hex(digest));
    return pb_store_put_record(&build->store, &key, known);
}

const char *pb_package_files_local(const pb_package_files *files, const char *url)
{
    PB_AUTO_FREE char *name = pb_url_file_name(url);
    return pb_after(url, "file:./") ? pb_json_text(files->local, name) : NULL;
}

static pb_digest digest_of(const json_t *package)
{
    pb_digest digest = {""};
    if (pb_json_text(package, "sha256"))
        pb_digest_parse(pb_json_text(package, "sha256"), &digest);
    return digest;
}

static const char *repository_of(const json_t *package)
{
    return pb_after(pb_json_text(package, "url") ?: "", "git+");
}

static bool read_commit(const json_t *package, pb_commit *commit)
{
    const char *hex = pb_json_text(package, "commit") ?: "";
    snprintf(commit->hex, sizeof commit->hex, "%s", hex);
    return pb_only(hex, PB_HEX) && strlen(hex) + 1 == sizeof commit->hex;
}

/* Returns text that identifies a package's files, or NULL if its entry is damaged. */
static char *content_of(const json_t *package)
{
    pb_digest digest = digest_of(package);
    pb_commit commit;
    if (!pb_json_text(package, "name") || !pb_json_text(package, "version") ||
        !pb_json_text(package, "url") ||
        !(repository_of(package) ? read_commit(package, &commit) : *digest.text))
        return NULL;
    PB_AUTO(pb_buffer) text = {0};
    pb_buffer_printf(&text, "%s", repository_of(package) ? commit.hex : digest.text);
    if (pb_json_text(package, "subdirectory"))
        pb_buffer_printf(&text, " in %s", pb_json_text(package, "subdirectory"));
    if (json_object_get(package, "history"))
        pb_buffer_printf(&text, " with tags %s",
                         pb_json_digest(json_object_get(package, "history")).text);
    if (json_object_get(package, "build"))
        pb_buffer_printf(&text, " built with");
    PB_JSON_EACH (tool, json_object_get(package, "build")) {
        PB_AUTO_FREE char *content = content_of(tool);
        if (!content)
            return NULL;
        pb_buffer_printf(&text, " %s", content);
    }
    return pb_buffer_take(&text);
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
        PB_AUTO_FREE char *content = content_of(package);
        if (!content)
            return pb_lock_damaged(step->build->lock, files->owner);
        PB_AUTO_FREE char *input = pb_format("package %s", pb_json_text(package, "name"));
        const char *other = pb_json_text(step->inputs, input); /* for another architecture */
        pb_step_input(step, input, "%s%s%s %s", other ?: "", other ? " " : "",
                      pb_json_text(package, "version"), content);
        pb_hasher_printf(&hasher, "%s", content);
    }
    if (json_array_size(files->list))
        *pin_id = pb_hasher_finish(&hasher);
    return 0;
}

/* Returns the package's URL, with the login for its host. */
static char *url_of(const pb_package_files *files, const json_t *package)
{
    const char *url = repository_of(package) ?: pb_json_text(package, "url");
    const char *local = pb_package_files_local(files, url);
    if (local) {
        PB_AUTO_FREE char *escaped = pb_url_escape(local + 1);
        return pb_format("file:///%s", escaped);
    }
    char *with_login = NULL;
    PB_EACH (login, files->logins)
        with_login = with_login ?: pb_url_with_login(url, *login);
    return with_login ?: pb_copy(url);
}

/* A repository is fetched as a component's source would be, with the entry as its pin. */
typedef struct {
    pb_component component;
    pb_source source;
    pb_pinned_source pinned;
} repository;

static repository *repository_as_source(const pb_package_files *files, const pb_build *build,
                                        const json_t *package)
{
    repository *self = PB_POOL_NEW(build->pool, repository);
    const char *ref = pb_json_text(package, "ref") ?: "";
    self->component =
        (pb_component){{files->owner}, .subdir = {pb_json_text(package, "subdirectory")}};
    self->source = (pb_source){
        .git = {repository_of(package)}, .ref = {*ref ? ref : NULL}, .to = {""}, .submodules = -1};
    self->pinned = (pb_pinned_source){
        &self->source, pb_pool_own(build->pool, url_of(files, package)), .pin = package};
    read_commit(package, &self->pinned.commit);
    return self;
}

typedef struct {
    const pb_package_files *files;
    const pb_build *build;
    const json_t *entries;
    bool is_pinned;
} download_batch;

static int download(size_t index, void *context)
{
    const download_batch *batch = context;
    json_t *package = json_array_get(batch->entries, index);
    if (repository_of(package)) {
        repository *self = repository_as_source(batch->files, batch->build, package);
        return batch->is_pinned
                   ? pb_source_check_out(batch->build, batch->files->owner, &self->pinned, NULL,
                                         NULL)
                   : pb_source_resolve_git(batch->build, &self->component, &self->pinned, package);
    }
    PB_AUTO_FREE char *url = url_of(batch->files, package);
    pb_digest digest = digest_of(package);
    PB_TRY(pb_build_download(batch->build, batch->is_pinned ? batch->files->owner : NULL, url,
                             &digest));
    if (!batch->is_pinned)
        pb_json_set_text(package, "sha256", pb_digest_hex(&digest));
    return 0;
}

int64_t pb_package_size(const pb_build *build, const json_t *entry)
{
    pb_digest digest = digest_of(entry);
    PB_AUTO_FREE char *blob = pb_store_blob_path(&build->store, &digest);
    struct stat status;
    return pb_store_has_blob(&build->store, &digest, -1) && stat(blob, &status) == 0
               ? status.st_size
               : -1;
}

int pb_package_download(const pb_package_files *files, const pb_build *build, json_t *entry)
{
    if (pb_package_size(build, entry) >= 0)
        return 0;
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, NULL, "downloading %s", pb_json_text(entry, "name"));
    PB_AUTO_JSON json_t *alone = json_pack("[O]", entry);
    return download(0, &(download_batch){files, build, alone, true});
}

int pb_package_files_complete(const pb_package_files *files, const pb_build *build, json_t *entries)
{
    return pb_parallel_for(json_array_size(entries), PARALLEL_DOWNLOADS, download,
                           &(download_batch){files, build, entries});
}

int pb_package_files_fetch(const pb_package_files *files, const pb_step *step)
{
    PB_AUTO_JSON json_t *all = json_copy((json_t *)files->list);
    PB_JSON_EACH (package, files->list)
        json_array_extend(all, json_object_get(package, "build"));
    size_t missing = 0;
    PB_JSON_EACH (package, all) {
        pb_digest digest = digest_of(package);
        missing += repository_of(package) || !pb_store_has_blob(&step->build->store, &digest, -1);
    }
    if (!missing)
        return 0;
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, step->name, "downloading %zu package%s", missing, missing > 1 ? "s" : "");
    pb_task_announce(&task);
    return pb_parallel_for(json_array_size(all), PARALLEL_DOWNLOADS, download,
                           &(download_batch){files, step->build, all, true});
}

int pb_package_place(const pb_package_files *files, const pb_runner *runner, const json_t *entry,
                     const char *dir, char **name)
{
    const pb_build *build = runner->step->build;
    *name =
        repository_of(entry) ? pb_copy("checkout") : pb_url_file_name(pb_json_text(entry, "url"));
    PB_AUTO_FREE char *path = pb_path_join(dir, *name);
    PB_TRY(pb_make_directories(repository_of(entry) ? path : dir));
    if (repository_of(entry)) {
        const repository *self = repository_as_source(files, build, entry);
        return pb_source_write_git(runner, &self->component, &self->pinned, path);
    }
    pb_digest digest = digest_of(entry);
    PB_AUTO_FREE char *blob = pb_store_blob_path(&build->store, &digest);
    PB_TRY(pb_store_check_old_blob(&build->store, &digest));
    return pb_file_link_or_copy(blob, path);
}

int pb_package_files_place(const pb_package_files *files, pb_runner *runner, pb_strings *paths)
{
    /* The files are hard links into the cache, so commands must not write to them. */
    PB_AUTO_FREE char *dir = pb_path_join(runner->sandbox.scratch.path, "packages");
    PB_TRY(pb_make_directories(dir));
    PB_TRY(pb_sandbox_share(&runner->sandbox, &(pb_share){"packages", dir, PB_SHARE_READ_ONLY}));
    PB_JSON_EACH (package, files->list) {
        PB_AUTO_FREE char *name = NULL;
        PB_TRY(pb_package_place(files, runner, package, dir, &name));
        pb_strings_addf(paths, PB_PACKAGE_FOLDER "/%s", name);
    }
    return 0;
}
