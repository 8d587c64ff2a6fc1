/* Documents that a registry keeps beside an image. */
#pragma once

#include "oci/registry.h"

/* `subject` is a manifest that both the store and the registry have. */
int pb_referrer_push(pb_registry *registry, const pb_store *store, const pb_digest *subject,
                     const char *type, const char *text);
