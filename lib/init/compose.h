/* The text of a first recipe. */
#pragma once

#include "gpu/arch.h"
#include "init/survey.h"

typedef struct {
    const char *name;
    const char *source; /* as YAML */
    const char *base;   /* NULL to choose a Debian */
    const pb_survey *survey;
    const pb_arch_list *arch;
} pb_recipe_plan;

int pb_compose_recipe(const pb_recipe_plan *plan, pb_buffer *text);
/* `text` as a value that neither YAML nor a template reads anything into. */
char *pb_recipe_quote(const char *text);
bool pb_survey_needs_torch(const pb_survey *survey);
