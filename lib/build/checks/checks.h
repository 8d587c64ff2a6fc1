/*
 * The steps NAME:check and NAME:test. They have their own cache entries, so changing a check or a
 * test does not rebuild the component.
 *
 * The build owns these steps and their details.
 */
#pragma once

#include "build/context.h"

/* The `detail` of a check step or a test step. */
typedef struct {
    pb_step *component;
    pb_strings commands;
    pb_strings env; /* the image's for a check, the build's for a test */
} pb_check_step;

/* Reports errors in a component's `check` and `test`, before anything is built. */
int pb_checks_validate(pb_step *component);
/* Adds the check and test steps of every component. Call it after all shipped steps are added. */
int pb_checks_add(pb_build *build);

void pb_check_step_release(void *detail);
extern const pb_step_kind pb_test_kind;
/* Returns a new summary (see test_budget.h) of a test step's cache entry. */
json_t *pb_test_step_summary(const pb_step *step, const json_t *record);
