/* The variables of steps and of the image, and the values of their templates. */
#pragma once

#include "build/context.h"

/* They stand for the ${ and } of a shell or a Dockerfile. */
#define PB_BASE_OPEN "\1"
#define PB_BASE_CLOSE "\2"

/* The base's variables, and those that make tools repeat themselves. */
pb_strings pb_environment_for_steps(const pb_build *build);
/* `arch` is the list that ${{ arch.* }} stands for. The caller frees `result`. */
int pb_environment_expand(const pb_build *build, const pb_arch_list *arch, pb_text text,
                          char **result);
/* The same, but the prefix and the arch list are left for a later expansion. */
int pb_environment_defer(const pb_build *build, pb_text text, char **result);
int pb_environment_apply(const pb_build *build, const pb_arch_list *arch,
                         const pb_settings *settings, pb_strings *env);
/* The build's list, as narrowed by the component. */
int pb_component_arch(const pb_build *build, const pb_component *component, pb_arch_list *arch);
int pb_environment_apply_exports(const pb_build *build, const pb_components *components,
                                 pb_strings *env);
