/* The step that builds one component into one layer. */
#pragma once

#include "build/packages.h"
#include "build/script.h"
#include "build/sources.h"

typedef struct {
    const pb_component *component;
    pb_source_set sources;
    pb_arch_list arch;
    pb_strings env;
    pb_script script;
} pb_component_step;

/* `tools` is the chain that every component builds on. Those that it needs must be added first. */
int pb_component_add(pb_build *build, const pb_source_set *sources, const pb_package_chain *tools);
/* Finds the faults in a component's templates and arch list, which must not wait for packages. */
int pb_component_check(pb_build *build, const pb_component *component);
