/*
 * The step that builds one component into one layer.
 *
 * The build owns the step and its pb_component_step. Artifact steps on other threads may touch the
 * result of the second build, but only while they hold `second_build`.
 */
#pragma once

#include "build/component/script.h"
#include "build/packages/packages.h"
#include "build/sources/sources.h"

typedef struct {
    const pb_component *component;
    pb_source_set sources;
    pb_arch_list arch;
    pb_strings env;
    pb_script script;
    pb_strings options; /* of its build system, as arguments */
    /* The artifacts of a second build, which runs if the cache has lost one of them. */
    pthread_mutex_t second_build;
    json_t *second_record;
} pb_component_step;

/* `tools` is the package chain that every component builds on. Add a component's `needs` before
 * it. */
int pb_component_add(pb_build *build, const pb_source_set *sources, const pb_package_chain *tools);
/* Reports errors in a component's templates and arch list, before any package is resolved. */
/* `also` is called with a temporary step that has only the expanded texts. */
int pb_component_check(pb_build *build, const pb_component *component, int (*also)(pb_step *trial));
/* Builds the component again on behalf of `for_step`, and adds its artifacts to the given cache
 * entry. No layer is kept. */
int pb_component_repack(pb_step *component, pb_step *for_step, json_t *record);

/* Adds a component's step with another `kind`, which can use the three callbacks below. */
int pb_component_add_as(pb_build *build, const pb_source_set *sources, const pb_step_kind *kind,
                        const pb_steps *below);
int pb_component_describe(pb_step *step);
int pb_component_fetch(pb_step *step);
void pb_component_release(void *detail);
