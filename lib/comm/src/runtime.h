/*
 * A GPU vendor's runtime, loaded with dlopen. Its functions return 0 or the vendor's error number.
 *
 * The caller owns the table of functions, which needs no release.
 */
#pragma once

#include "../include/primuscomm.h"

/* CUDA and HIP number these alike. */
enum {
    RUNTIME_OUT_OF_MEMORY = 2,
    RUNTIME_NO_BINARY_FOR_GPU = 209,
    RUNTIME_PEER_ACCESS_IS_ON = 704,
    RUNTIME_NON_BLOCKING_STREAM = 1,
    RUNTIME_EVENT_WITHOUT_TIME = 2,
    RUNTIME_RELAXED_CAPTURE = 2,
    RUNTIME_STREAM_OF_THREAD = 2, /* one handle for another stream on each thread */
    RUNTIME_MOST_THREADS_OF_KERNEL = 0,
};

typedef struct {
    char bytes[64];
} comm_ipc_handle;

typedef struct {
    int (*init)(unsigned flags);
    int (*device_count)(int *count);
    int (*device_get)(int *device, int ordinal);
    int (*device_name)(char *name, int capacity, int device);
    int (*device_address)(char *address, int capacity, int device);
    int (*module_load)(void **module, const void *image);
    int (*module_unload)(void *module);
    int (*module_function)(void **function, void *module, const char *name);
    int (*launch)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                  unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                  void *stream, void **parameters, void **extra);
    int (*alloc)(void **memory, size_t bytes);
    int (*free)(void *memory);
    int (*synchronize)(void *stream);
    int (*synchronize_all)(void);
    int (*swap_capture_mode)(int *mode);
    int (*current_device)(int *device);
    int (*capture_info)(void *stream, int *status, unsigned long long *id);
    int (*device_attribute)(int *value, int attribute, int device);
    int (*function_attribute)(int *value, int attribute, void *function);
    int (*alloc_pinned)(void **memory, size_t bytes, unsigned flags);
    int (*free_pinned)(void *memory);
    int (*stream_create)(void **stream, unsigned flags);
    int (*stream_destroy)(void *stream);
    int (*stream_wait_event)(void *stream, void *event, unsigned flags);
    int (*event_create)(void **event, unsigned flags);
    int (*event_destroy)(void *event);
    int (*event_record)(void *event, void *stream);
    int (*event_query)(void *event);
    int (*event_synchronize)(void *event);
    int (*ipc_export)(comm_ipc_handle *handle, void *memory);
    int (*ipc_open)(void **memory, comm_ipc_handle handle, unsigned flags);
    int (*ipc_close)(void *memory);
    union {
        struct {
            int (*error_string)(int error, const char **text);
            int (*copy)(void *to, const void *from, size_t bytes, void *stream);
            int (*retain_context)(void **context, int device);
            int (*release_context)(int device);
            int (*push_context)(void *context);
            int (*pop_context)(void **context);
            int (*enable_peer)(void *context, unsigned flags);
        } cuda;
        struct {
            const char *(*error_string)(int error);
            int (*copy)(void *to, const void *from, size_t bytes, int kind, void *stream);
            int (*set_device)(int device);
            int (*alloc_with_flags)(void **memory, size_t bytes, unsigned flags);
            int (*enable_peer)(int device, unsigned flags);
            int (*take_last_error)(void);
        } hip;
    };
} comm_runtime;

typedef struct {
    const char *name;
    size_t offset;
} comm_symbol;

#define RUNTIME_SYMBOL(field, name)                                                                \
    {                                                                                              \
        name, offsetof(comm_runtime, field)                                                        \
    }

/*
 * Loads the first of `libraries` that exists, and finds `symbols` in it. Both lists end with NULL.
 * The library is never unloaded, because runtimes leave threads and exit handlers behind.
 */
primuscomm_status comm_runtime_load(comm_runtime *runtime, const char *const *libraries,
                                    const comm_symbol *symbols);
