/* Finds a registry's login where Docker and Podman keep it. A pb_credentials starts zeroed and owns
 * its strings, which are secrets. The caller frees whatever is returned. */
#pragma once

#include "core/json.h"
#include "oci/location.h"

typedef struct {
    char *user, *password;
    char *identity_token; /* is exchanged for a bearer token */
    char *registry_token; /* is a bearer token */
    char *source;         /* a file, variable or helper; NULL if there is no login */
} pb_credentials;

/* Finding none is no failure. */
int pb_credentials_find(const pb_location *location, pb_credentials *credentials);
void pb_credentials_release(pb_credentials *credentials);
/* Returns a new config.json that has only this login. */
json_t *pb_credentials_as_docker_config(const pb_credentials *credentials, const char *host);
/* Returns the path of Docker's config.json, which need not exist; or NULL. */
char *pb_docker_config_path(void);
