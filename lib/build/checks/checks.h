/* The steps NAME:check and NAME:test. They are cached apart from the build that they judge. */
#pragma once

#include "build/context.h"

/* The detail of both. */
typedef struct {
    pb_step *component;
    pb_strings commands;
    pb_strings env; /* over that of the image, or of the build */
} pb_check_step;

/* Finds the faults in the `check` and `test` of a component's step. */
int pb_checks_validate(pb_step *component);
/* Adds them for every component, after all that ships. */
int pb_checks_add(pb_build *build);

void pb_check_step_release(void *detail);
extern const pb_step_kind pb_test_kind;
/* A new object, as in test_budget.h, from a record of a step of that kind. */
json_t *pb_test_step_summary(const pb_step *step, const json_t *record);
