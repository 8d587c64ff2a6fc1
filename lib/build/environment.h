/*
 * Computes the environment variables of steps and of the image, and expands ${{ }} in a recipe.
 *
 * The caller frees the lists and strings that these functions return.
 */
#pragma once

#include "build/context.h"

/* These stand for the ${ and } around a base's variable whose value is not known yet. */
#define PB_BASE_OPEN "\1"
#define PB_BASE_CLOSE "\2"

/* Returns the base's variables, plus those that make tools reproducible. */
pb_strings pb_environment_for_steps(const pb_build *build);
/* `arch` is the list that ${{ arch.* }} stands for. The caller frees `result`. */
int pb_environment_expand(const pb_build *build, const pb_arch_list *arch, pb_text text,
                          char **result);
/* Like pb_environment_expand, but leaves the prefix and the arch list for a rebuild to expand. */
int pb_environment_defer(const pb_build *build, pb_text text, char **result);
int pb_environment_apply(const pb_build *build, const pb_arch_list *arch,
                         const pb_settings *settings, pb_strings *env);
/* Sets `arch` to the build's arch list, narrowed by the component's own. */
int pb_component_arch(const pb_build *build, const pb_component *component, pb_arch_list *arch);
int pb_environment_apply_exports(const pb_build *build, const pb_components *components,
                                 pb_strings *env);
