/* Brings the content of Git LFS pointers into the cache, where it lies under its SHA-256. */
#include "source/git_lfs.h"

#include "core/file.h"
#include "core/progress.h"
#include "source/download.h"
#include "source/url.h"

enum { BATCH_SIZE = 100 };

bool pb_lfs_parse_pointer(const char *text, pb_lfs_object *object)
{
    const char *oid = strstr(text, "\noid "), *size = strstr(text, "\nsize ");
    PB_AUTO_FREE char *digest = oid ? pb_copy_n(oid + 5, strcspn(oid + 5, "\r\n")) : NULL;
    if (!digest || !size || pb_digest_parse(digest, &object->digest) < 0 || strstr(text, "\next-"))
        return false;
    object->size = strtoll(size + strlen("\nsize "), NULL, 10);
    return true;
}

static bool is_cached(const pb_git_source *source, const pb_lfs_object *object)
{
    return source->lfs->has(source->lfs->context, &object->digest);
}

/* Copies the object if the repository has it, and checks it like any download. */
static int copy_from(git_repository *local, const pb_git_source *source, pb_lfs_object *object)
{
    const char *hex = pb_digest_hex(&object->digest);
    PB_AUTO_FREE char *path =
        pb_format("%slfs/objects/%.2s/%.2s/%s", git_repository_commondir(local), hex, hex + 2, hex);
    PB_AUTO(pb_strings) parts = pb_split(path, "/");
    PB_AUTO(pb_buffer) url = {0};
    pb_buffer_printf(&url, "file://");
    PB_EACH (part, parts) {
        PB_AUTO_FREE char *escaped = pb_url_escape(*part);
        pb_buffer_printf(&url, "/%s", escaped);
    }
    return pb_file_exists(path)
               ? pb_download_run(&(pb_download){url.data, source->lfs->dir}, &object->digest)
               : 0;
}

typedef struct {
    pb_lfs_server *server;
    pb_strings headers;
} transfer;

static int send_download(void *context, pb_http_request *request, pb_http_response *response)
{
    const transfer *self = context;
    return pb_lfs_send(self->server, request, &self->headers, response);
}

static int download(pb_lfs_server *server, const pb_git_source *source, const json_t *answer,
                    pb_lfs_object *object)
{
    const json_t *entry = NULL;
    PB_JSON_EACH (one, json_object_get(answer, "objects"))
        if (pb_equal(pb_json_text(one, "oid"), pb_digest_hex(&object->digest)))
            entry = one;
    const json_t *action = json_object_get(json_object_get(entry, "actions"), "download");
    const char *url = pb_json_text(action, "href") ?: "";
    if (!pb_lfs_is_http(url))
        return pb_fail("the LFS server does not have it: %s",
                       pb_json_text(json_object_get(entry, "error"), "message")
                           ?: "no reason given"),
               pb_hint("its author may have to run `git lfs push --all`");
    transfer state = {server, pb_lfs_headers(action)};
    int result = pb_download_run(&(pb_download){url, source->lfs->dir, send_download, &state},
                                 &object->digest);
    pb_strings_release(&state.headers);
    return result;
}

static int fetch_batch(pb_lfs_server *server, const pb_git_source *source, pb_lfs_object *objects,
                       size_t count)
{
    PB_AUTO_JSON json_t *wanted = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(wanted,
                              json_pack("{s:s, s:I}", "oid", pb_digest_hex(&objects[i].digest),
                                        "size", (json_int_t)objects[i].size));
    PB_AUTO_JSON json_t *answer = pb_lfs_request_batch(server, wanted);
    if (!answer)
        return pb_context("Git LFS");
    for (size_t i = 0; i < count; i++)
        if (download(server, source, answer, &objects[i]) < 0)
            return pb_context("the LFS file %s", objects[i].path);
    return 0;
}

/* Moves those that the cache lacks to the front, and returns their number. */
static size_t gather_missing(const pb_git_source *source, pb_lfs_objects *objects)
{
    size_t count = 0;
    PB_EACH (object, *objects)
        if (!is_cached(source, object)) {
            pb_lfs_object other = objects->items[count];
            objects->items[count++] = *object;
            *object = other;
        }
    return count;
}

/* A local clone often has only pointers, and its origin has the rest. */
static int copy_local(const pb_git_source *source, pb_lfs_objects *objects, char **url)
{
    for (int hops = 0; hops < 2 && *url && pb_git_is_local(*url); hops++) {
        PB_OWNED(git_repository) *local = pb_git_open_local(*url);
        PB_EACH (object, *objects)
            if (local && !is_cached(source, object) && copy_from(local, source, object) < 0)
                return pb_context("the LFS file %s", object->path);
        free(*url);
        *url = local ? pb_git_local_origin(local) : NULL;
    }
    return 0;
}

int pb_lfs_fetch(const pb_git_module *module, pb_lfs_objects *objects)
{
    const pb_git_source *source = module->source;
    if (!gather_missing(source, objects))
        return 0;
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, NULL, "fetching Git LFS files");
    PB_AUTO_FREE char *url = pb_copy(source->url);
    PB_TRY(copy_local(source, objects, &url));
    size_t missing = gather_missing(source, objects);
    if (missing && source->offline)
        return pb_fail("the LFS file %s is not in the cache, and --offline was given",
                       objects->items->path),
               pb_hint("run `primusbuild fetch` on a host with network access");
    PB_AUTO(pb_lfs_server) server = {0};
    if (missing && pb_lfs_server_find(&server, module, url) < 0)
        return pb_context("the LFS file %s", objects->items->path);
    for (size_t i = 0; i < missing; i += BATCH_SIZE)
        PB_TRY(fetch_batch(&server, source, objects->items + i, PB_MIN(missing - i, BATCH_SIZE)));
    return 0;
}

int pb_lfs_write(const pb_git_source *source, const pb_lfs_objects *objects, const char *dir)
{
    PB_EACH (object, *objects) {
        PB_AUTO_FREE char *blob = pb_path_join(source->lfs->dir, pb_digest_hex(&object->digest));
        PB_AUTO_FREE char *file = pb_path_join(dir, object->path);
        PB_AUTO_CLOSE int from = pb_file_open(blob, O_RDONLY);
        PB_TRY(from);
        PB_AUTO_CLOSE int to = pb_file_open(file, O_WRONLY | O_TRUNC | O_NOFOLLOW);
        PB_TRY(to);
        PB_TRY(pb_copy_bytes(from, to, object->path));
    }
    return 0;
}

void pb_lfs_objects_release(pb_lfs_objects *objects)
{
    PB_EACH (object, *objects)
        free(object->path);
    free(objects->items);
}
