/* Git LFS: pointers, and the server that has their content. A list of objects and a server own
 * their strings, and the caller releases them. */
#pragma once

#include "source/git_internal.h"
#include "source/http.h"

#define PB_LFS_POINTER_START "version https://git-lfs."
enum { PB_LFS_POINTER_LIMIT = 1024 };

typedef struct {
    pb_digest digest;
    int64_t size;
    char *path; /* in the checkout */
} pb_lfs_object;

typedef PB_LIST(pb_lfs_object) pb_lfs_objects;

void pb_lfs_objects_release(pb_lfs_objects *objects);
/* Sets the digest and the size. */
bool pb_lfs_parse_pointer(const char *text, pb_lfs_object *object);
int pb_lfs_fetch(const pb_git_module *module, pb_lfs_objects *objects);
/* Writes what has been fetched over the pointers in `dir`. */
int pb_lfs_write(const pb_git_source *source, const pb_lfs_objects *objects, const char *dir);

/* Starts zeroed. */
typedef struct {
    char *url, *proxy;
    pb_strings headers; /* that ssh has handed out */
    pb_git_login login;
} pb_lfs_server;

/* `remote` is the URL of the repository, and may be NULL. */
int pb_lfs_server_find(pb_lfs_server *server, const pb_git_module *module, const char *remote);
void pb_lfs_server_release(pb_lfs_server *server);
/* Returns a new reference to the batch API's answer for these objects, or NULL. */
json_t *pb_lfs_request_batch(pb_lfs_server *server, json_t *objects);
/* Adds git's logins if the server's own host asks for one. */
int pb_lfs_send(pb_lfs_server *server, pb_http_request *request, const pb_strings *headers,
                pb_http_response *response);
/* An action's headers, as "Name: value". */
pb_strings pb_lfs_headers(const json_t *action);
bool pb_lfs_is_http(const char *url);
