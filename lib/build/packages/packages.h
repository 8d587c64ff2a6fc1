/* Package steps. Each is pinned over exactly the packages below it, and installs its pinned files
 * without the network. */
#pragma once

#include "build/packages/package_files.h"

/* A stack of the base and package steps, and a name for their pins. */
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
} pb_package_order;

/* Pins the set over the chain, and adds its steps to it. All that ships must be added first. */
int pb_packages_add(pb_build *build, pb_package_chain *chain, const pb_package_order *order);
/* Code that was built against one version of a library must not ship beside another by accident. */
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
/* For the kinds of package steps. */
int pb_package_step_fetch(pb_step *step);
void pb_package_step_release(void *detail);
/* `step` may be a part of a package step. */
int pb_package_job_open(pb_job *job, pb_step *step);

struct pb_package_manager {
    const char *name;
    const pb_packages *(*packages)(const pb_package_set *set);
    /* The package that a line of the recipe asks for, as pins spell it. */
    char *(*package_name)(const char *requirement);
    /* Adds what else decides the choice to `request`, and fills in the step's logins. */
    int (*describe)(pb_step *step, json_t *request);
    /* Adds the files that `names` take to `list`, keeping to `versions` where it can. */
    int (*resolve)(pb_job *job, const pb_strings *names, json_t *versions, json_t *list);
    int (*install)(pb_job *job);
};

/* Runs a resolver after `keep` has told it of `versions`, and again with none if it fails. Returns
 * its exit status, or -1. */
int pb_packages_try_keeping(pb_job *job, const char *const *argv, json_t *versions,
                            int (*keep)(const pb_job *job, json_t *versions), pb_buffer *output);

extern const pb_package_manager pb_apt, pb_pip;
/* Has pip install some fetched entries of the pin. */
int pb_pip_install(pb_job *job, const json_t *list);

/* Pins a Debian base, and adds its step. */
int pb_base_add_debian(pb_build *build, pb_digest *pin_id);
