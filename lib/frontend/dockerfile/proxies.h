/* The proxy variables, which Docker hands to every RUN in both cases, declared or not. */
#pragma once

#include "core/text.h"

/* Adds those of Docker's config.json that `arguments` lack. They may hold a password, so each
 * process reads them for itself, and they are in no order to a Slurm job. */
void pb_proxies_add_configured(pb_strings *arguments);
/* A new list of the proxies among `arguments`. */
pb_strings pb_proxies_of(const pb_strings *arguments);
