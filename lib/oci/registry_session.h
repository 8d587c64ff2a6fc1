/* A session with one repository of a registry, which finds the scheme and keeps the login. Threads
 * may share it, and its creator frees it. */
#pragma once

#include "oci/credentials.h"
#include "source/http.h"

typedef struct pb_registry pb_registry;

typedef struct {
    bool push;
    const char *mount_from;      /* another repository there that is to be read, or NULL */
    bool skip_tls_check;         /* also allows plain HTTP */
    pb_wait_budget *wait_budget; /* for a cache; else NULL */
} pb_registry_access;

/* Sends nothing yet. `location` must outlive it. */
pb_registry *pb_registry_new(const pb_location *location, pb_registry_access access);
void pb_registry_free(pb_registry *registry);
PB_DEFINE_CLEANUP(pb_registry, pb_registry_free)

/* The URL of /v2/REPOSITORY/ and the formatted path. The first call finds out the scheme. */
int pb_registry_url(pb_registry *registry, char **url, const char *format, ...) PB_PRINTF(3);
/* Sends a request, logging in or renewing the token as needed. It fits pb_download's `send`. */
int pb_registry_send(void *registry, pb_http_request *request, pb_http_response *response);
/* Like pb_registry_send, but retries while the server is busy or the connection fails. */
int pb_registry_send_with_retries(pb_registry *registry, pb_http_request *request,
                                  pb_http_response *response);

pb_registry_access pb_registry_access_of(const pb_registry *registry);

typedef struct {
    const char *ca_file; /* from certs.d, or NULL */
    bool is_insecure, is_plain_http;
} pb_registry_trust;

/* The TLS settings, for another program that must reach the registry. They are known after the
 * first pb_registry_url. */
pb_registry_trust pb_registry_trust_of(const pb_registry *registry);
