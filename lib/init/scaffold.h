/*
 * The scaffold: everything that `init` has decided about a first recipe, before it is written.
 *
 * A pb_scaffold owns the package lists and `side_files`, and borrows the rest. The caller frees the
 * `char *` results.
 */
#pragma once

#include "gpu/arch.h"
#include "init/project.h"

typedef struct {
    pb_strings apt, pip, pip_requirements; /* as YAML */
} pb_package_lists;

typedef struct {
    const char *name;
    const char *base; /* NULL to choose a Debian */
    pb_project *project;
    const pb_arch_list *arch;
    const char *source;      /* as YAML, without its braces */
    const char *source_path; /* relative to the recipe; NULL for a git source */
    const char *side_folder; /* relative to the recipe; holds `side_files` */

    /* Set by pb_choose_packages. */
    const char *suite;
    pb_package_lists shipped, build;
    json_t *side_files; /* path in that folder -> text */
} pb_scaffold;

int pb_choose_packages(pb_scaffold *scaffold);
/* pb_choose_packages calls this for each subproject. */
int pb_choose_requirement_files(pb_scaffold *scaffold, const pb_subproject *subproject);
void pb_compose_recipe(const pb_scaffold *scaffold, pb_buffer *text);
void pb_scaffold_release(pb_scaffold *scaffold);

/* Whether the subproject has code for that vendor's GPUs, and the arch list has one of them. */
bool pb_scaffold_builds_for(const pb_scaffold *scaffold, const pb_subproject *subproject,
                            pb_vendor vendor);
/* Quotes `text`, so that neither YAML nor ${{ }} interprets it. */
char *pb_recipe_quote(const char *text);
/* Derives a name for a recipe or a component from the end of a path or a URL. */
char *pb_recipe_name_of(const char *place);
