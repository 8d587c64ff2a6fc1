/* A registry's login, from where Docker and Podman keep it. */
#pragma once

#include "core/text.h"

typedef struct {
    char *user, *password;
    char *identity_token;
} pb_credentials;

/* Finding none is no failure. */
int pb_credentials_find(const char *host, pb_credentials *credentials);
void pb_credentials_release(pb_credentials *credentials);
/* The file of Docker's client, which need not exist; or NULL. */
char *pb_docker_config_path(void);
