#include "fuzzing.h"

#include "oci/toml.h"

FUZZ(data, size)
{
    PB_AUTO_JSON json_t *top = pb_toml_read(saved_as("registries.conf", data, size));
    return top ? 0 : -1;
}
