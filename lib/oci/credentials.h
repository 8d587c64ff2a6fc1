/* A registry's login, from where Docker and Podman keep it. */
#pragma once

#include "core/json.h"
#include "oci/location.h"

typedef struct {
    char *user, *password;
    char *identity_token; /* buys a token */
    char *registry_token; /* is one */
    char *source;         /* a file, variable or helper; NULL if there is no login */
} pb_credentials;

/* Finding none is no failure. */
int pb_credentials_find(const pb_location *location, pb_credentials *credentials);
void pb_credentials_release(pb_credentials *credentials);
/* A config.json with only this login. */
json_t *pb_credentials_as_docker_config(const pb_credentials *credentials, const char *host);
/* The file of Docker's client, which need not exist; or NULL. */
char *pb_docker_config_path(void);
