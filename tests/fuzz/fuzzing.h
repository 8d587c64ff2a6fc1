/* What the builder's fuzzers share. scripts/fuzz starts each in an empty folder. */
#pragma once

#include "core/file.h"
#include "core/json.h"

#define FUZZ(data, size)                                                                           \
    static int consume(const char *(data), size_t(size));                                          \
    int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)                                 \
    {                                                                                              \
        pb_error_clear();                                                                          \
        if (consume((const char *)bytes, count) < 0 && !*pb_error_message())                       \
            abort(); /* a refusal says why */                                                      \
        return 0;                                                                                  \
    }                                                                                              \
    static int consume(const char *(data), size_t(size))

static inline const char *saved_as(const char *path, const char *data, size_t size)
{
    if (pb_file_write(path, data, size) < 0)
        abort();
    return path;
}
