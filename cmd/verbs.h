/* The command line: the table of verbs, and the arguments that flags.h fills in for them. A
 * pb_arguments owns its lists and borrows its `const char *` values. Verbs run on the main
 * thread. */
#pragma once

#include "build/build.h"
#include "gpu/device_code.h"
#include "hook/hook.h"

/* Docker's flags as they were typed; docker.c turns them into the build's options. */
typedef struct {
    pb_strings tags, outputs, cache_from, cache_to, secrets, agents, hosts;
    const char *iidfile, *metadata_file;
    bool pushes, loads, is_quiet;
} pb_docker_flags;

typedef struct {
    pb_docker_flags docker;
    pb_build_options build;
    pb_hook_options node;
    bool json, allow_ptx;
    bool platforms[PB_PLATFORM_COUNT]; /* those that --platform names */
    const char *step, *prefix, *ref, *base, *context, *isolation;
    int64_t max_size, max_age; /* -1 unless given */
    json_t *results;           /* of a matrix's variants so far */
    pb_strings ignore;
    pb_volumes volumes;
    pb_strings operands;
    pb_strings inherited; /* the words of PRIMUSBUILD_HOOK_FLAGS */
} pb_arguments;

enum {
    PB_IMAGE = 1,
    PB_LOCK = 2,
    PB_FETCH = 4,
    PB_PLAN = 8,
    PB_RUN = 16,
    PB_INSTALL = 32,
    PB_VERIFY = 64,
    PB_INIT = 128,
    PB_DOCKERFILE = 1 << 8,
    PB_IMPORT = 1 << 9,
    PB_CACHE_DU = 1 << 10,
    PB_CACHE_GC = 1 << 11,
    PB_WORKER = 1 << 12,
    PB_DOCTOR = 1 << 13,
    PB_BUILD = 1 << 14,
    PB_INSPECT = 1 << 15,
    PB_DIFF = 1 << 16,
    /* The verbs from here on keep the user's umask, signals and ids. */
    PB_HOOK_RUN = 1 << 17,
    PB_HOOK_LIST = 1 << 18,
    PB_HOOK_FACTS = 1 << 19,
    PB_BIND = 1 << 20,
    PB_COMM = 1 << 21,
    PB_HOOK_HEALTH = 1 << 22,
};

/* Returns the exit code. */
typedef int pb_verb_function(pb_arguments *arguments);

typedef struct {
    const char *name;
    unsigned id;
    pb_verb_function *run;
    const char *usage, *summary;
} pb_verb;

typedef struct {
    const pb_verb *items;
    size_t count;
} pb_verbs;

/* Returns NULL past the last verb. */
const pb_verb *pb_verb_at(size_t index);

/* builder.c defines these for primusbuild, and node.c for primusbuild-node. */
extern const pb_verbs pb_builder_verbs;
extern const char pb_introduction[];
int pb_run_builder_verb(const pb_verb *verb, pb_arguments *arguments);
int pb_scan_named_image(const pb_scan *scan, const pb_build_options *options, const char *name);

pb_verb_function pb_verb_image, pb_verb_lock, pb_verb_fetch, pb_verb_plan, pb_verb_run;
pb_verb_function pb_verb_install, pb_verb_verify, pb_verb_init, pb_verb_worker, pb_verb_doctor;
pb_verb_function pb_verb_dockerfile, pb_verb_import, pb_verb_cache_du, pb_verb_cache_gc;
pb_verb_function pb_verb_inspect, pb_verb_diff;
pb_verb_function pb_verb_hook_run, pb_verb_hook_list, pb_verb_hook_facts, pb_verb_bind,
    pb_verb_comm, pb_verb_hook_health;

/* The kind of image, such as "oci", that a file or folder holds; or NULL. */
const char *pb_transport_of(const char *path);
/* Returns 1 after printing the verb's help. */
int pb_arguments_parse(pb_arguments *arguments, const pb_verb *verb, const char *const *words);
void pb_arguments_release(pb_arguments *arguments);
/* Turns Docker's flags into build options. The pool owns the strings that this makes. */
int pb_docker_flags_apply(const pb_verb *verb, pb_arguments *arguments, pb_pool *pool);
int pb_run_variants(const pb_verb *verb, pb_arguments *arguments);
/* Prints the result. In a matrix it is collected instead, and printed with the other variants'. */
void pb_print_result(const pb_arguments *arguments, json_t *result);
/* Ends a verb that builds: prints `product`, or JSON with it under `key`, and writes the reports.
 */
int pb_finish_verb(const pb_arguments *arguments, const pb_builds *builds, int outcome,
                   const char *key, const char *product);
