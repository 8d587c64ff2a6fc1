/*
 * The steps that install apt and pip packages. Each is pinned on top of exactly the packages below
 * it, and installs its pinned files without the network.
 *
 * The build owns the steps. A chain owns only its list, and the caller releases it.
 */
#pragma once

#include "build/packages/package_files.h"

/* The base and the package steps on top of it, with a digest that identifies their pins. */
typedef struct {
    pb_steps steps;
    pb_digest pin_id; /* empty when a dry build has left one unpinned */
} pb_package_chain;

pb_package_chain pb_package_chain_copy(const pb_package_chain *chain);
void pb_package_chain_release(pb_package_chain *chain);

typedef struct {
    const pb_package_set *set;
    const char *owner; /* in the lock file */
    const char *label; /* the start of the steps' names */
    bool ships;
    bool omits_pip;
} pb_package_options;

/* Pins the set on top of the chain, and appends its steps. Add all shipped sets first. */
int pb_packages_add(pb_build *build, pb_package_chain *chain, const pb_package_options *options);
/* Fails if the chain has another version of a package than the image ships, unless build_packages
 * names that version. */
int pb_packages_check_versions(const pb_build *build, const pb_package_chain *chain);

typedef struct pb_package_manager pb_package_manager;

/* The detail of a package step. */
typedef struct {
    const pb_package_manager *manager;
    const pb_package_set *set;
    pb_package_files files;
    pb_digest pin_id;
    json_t *wants;          /* what the files of pip_requirements ask for */
    const json_t *previous; /* the outdated pin, while a new one is made */
    pb_digest released_id;  /* for these two, see wheel_layers.h */
    bool keeps_released;
} pb_package_step;

/* NULL for a step of another kind. */
const pb_package_step *pb_package_step_of(const pb_step *step);
/* Callbacks for the kinds of package step. */
int pb_package_step_fetch(pb_step *step);
void pb_package_step_release(void *detail);
/* Opens a runner for a package step, or for one of its parts. */
int pb_package_runner_open(pb_runner *runner, pb_step *step);

struct pb_package_manager {
    const char *name;
    const pb_packages *(*packages)(const pb_package_set *set);
    /* Returns the name of the package that a recipe's line asks for, as pins spell it. */
    char *(*package_name)(const char *requirement);
    /* Adds the other inputs of the resolver to `request`, and fills in the step's logins. */
    int (*describe)(pb_step *step, json_t *request);
    /* Resolves `names`, preferring `versions`, and adds the files to `list`. */
    int (*resolve)(pb_runner *runner, const pb_strings *names, json_t *versions, json_t *list);
    int (*install)(pb_runner *runner);
};

/* Runs a resolver after `keep` has told it to prefer `versions`. If that fails, clears `versions`
 * and runs it again. Returns its exit status, or -1. */
int pb_packages_try_keeping(pb_runner *runner, const char *const *argv, json_t *versions,
                            int (*keep)(const pb_runner *runner, json_t *versions),
                            pb_buffer *output);

extern const pb_package_manager pb_apt, pb_pip;
/* Installs the fetched entries in `list` with pip. */
int pb_pip_install(pb_runner *runner, const json_t *list);

/* Pins a Debian base, and adds its step. */
int pb_base_add_debian(pb_build *build, pb_digest *pin_id);
