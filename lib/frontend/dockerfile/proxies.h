/* The proxy variables, which Docker passes to every RUN in upper and lower case, without an ARG. */
#pragma once

#include "core/text.h"

/* Adds the proxies from Docker's config.json that `arguments` lacks. They may hold a password, so
 * each process reads them itself, and they are never sent to a Slurm worker. */
void pb_proxies_add_configured(pb_strings *arguments);
/* Returns a new list of the proxy variables in `arguments`. */
pb_strings pb_proxies_of(const pb_strings *arguments);
