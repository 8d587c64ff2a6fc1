/* All that a first recipe is written from. */
#pragma once

#include "gpu/arch.h"
#include "init/survey.h"

typedef struct {
    pb_strings apt, pip, pip_requirements; /* as YAML */
} pb_package_lists;

typedef struct {
    const char *name;
    const char *base; /* NULL to choose a Debian */
    pb_survey *survey;
    const pb_arch_list *arch;
    const char *source;      /* as YAML, without its braces */
    const char *source_path; /* from the recipe; NULL for a git source */
    const char *side_folder; /* from the recipe, for files that it names and the host lacks */

    /* Set by pb_choose_packages. */
    const char *suite;
    pb_package_lists shipped, build;
    json_t *side_files; /* path in that folder -> text */
} pb_recipe_plan;

int pb_choose_packages(pb_recipe_plan *plan);
/* A part of that. */
int pb_choose_requirement_files(pb_recipe_plan *plan, const pb_part *part);
void pb_compose_recipe(const pb_recipe_plan *plan, pb_buffer *text);
void pb_recipe_plan_release(pb_recipe_plan *plan);

/* Whether the part has code for that vendor's GPUs, and one of them is asked for. */
bool pb_plan_builds_for(const pb_recipe_plan *plan, const pb_part *part, pb_vendor vendor);
/* `text` as a value that neither YAML nor a template reads anything into. */
char *pb_recipe_quote(const char *text);
/* A name for a recipe or a component, from the end of a path or a URL. */
char *pb_recipe_name_of(const char *place);
