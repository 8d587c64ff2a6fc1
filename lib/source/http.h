/* One HTTP exchange, and the policy for retrying it. Connections are pooled, and any thread may
 * send. A request borrows all that it points to. A response starts zeroed, owns its members, and
 * must be released. */
#pragma once

#include "core/text.h"
#include "source/wait_budget.h"

typedef struct {
    long status;
    pb_buffer body;              /* unless the sink took it */
    pb_strings headers;          /* name=value, with names in lower case */
    char *url;                   /* after redirects */
    uint64_t sent;               /* of the request's body */
    bool interrupted;            /* it failed in a way that a retry may fix */
    bool not_tls;                /* the TLS handshake failed before any certificate was checked */
    pb_wait_budget *wait_budget; /* the request's */
} pb_http_response;

typedef struct {
    const char *method; /* NULL for GET */
    const char *url;
    const char *accept, *content_type, *content_range;
    const pb_strings *headers; /* more of them, as "Name: value"; may be NULL */
    /* These are dropped when a redirect leaves the host. */
    const char *bearer, *user, *password;
    /* The body is `body`, or else `body_size` bytes of `body_fd` from `body_offset`. */
    const char *body;
    int body_fd;
    uint64_t body_offset, body_size;
    /* Or it comes from here, in chunks, until this returns 0. It cannot be rewound. */
    ssize_t (*source)(void *context, void *data, size_t room);
    void *source_context;
    uint64_t range_from;
    /* Gets the body of a 2xx answer. */
    int (*sink)(void *context, long status, const void *data, size_t size);
    void *sink_context;
    bool skip_tls_check, skip_proxy;
    const char *extra_ca_file;
    const char *agent, *proxy;   /* NULL for the defaults */
    pb_wait_budget *wait_budget; /* may be NULL */
    bool is_commit;              /* the server may be slow, which spends no wait budget */
    uint64_t commit_size;        /* bytes that the server then stores */
} pb_http_request;

/* Any answer is a success; see its status. `response` is reset first. */
int pb_http_send(const pb_http_request *request, pb_http_response *response);
void pb_http_response_release(pb_http_response *response);

/* If the outcome is worth another try and `tries` allows one, waits and returns true. */
bool pb_http_should_retry(const pb_http_response *response, int *tries);
/* How long a server may be silent while it stores so many bytes. */
double pb_http_storing_seconds(uint64_t size);
/* Fails with the status and what the server said. */
int pb_http_refused(const char *url, const pb_http_response *response);

/* The file of trusted certificates: SSL_CERT_FILE, else libcurl's. May be NULL. */
const char *pb_ca_bundle(void);
