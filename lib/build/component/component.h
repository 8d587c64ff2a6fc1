/* The step that builds one component into one layer. */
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
    /* What a second build has packed, for artifacts that the cache lacks. */
    pthread_mutex_t second_build;
    json_t *second_record;
} pb_component_step;

/* `tools` is the chain that every component builds on. Those that it needs must be added first. */
int pb_component_add(pb_build *build, const pb_source_set *sources, const pb_package_chain *tools);
/* Finds the faults in a component's templates and arch list, which must not wait for packages. */
/* `also` gets a step that has only its expanded texts. */
int pb_component_check(pb_build *build, const pb_component *component, int (*also)(pb_step *trial));
/* Builds it again in a job of `runner`, and adds its artifacts to `record`. No layer is kept. */
int pb_component_repack(pb_step *component, pb_step *runner, json_t *record);

/* For a step of another `kind` that builds a component. It takes these three as its own. */
int pb_component_add_as(pb_build *build, const pb_source_set *sources, const pb_step_kind *kind,
                        const pb_steps *below);
int pb_component_describe(pb_step *step);
int pb_component_fetch(pb_step *step);
void pb_component_release(void *detail);
