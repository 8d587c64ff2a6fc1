/*
 * Compares a test's results with its `exclude` list and its `max_failed` budget.
 *
 * The caller frees the summary. All arguments are borrowed.
 */
#pragma once

#include "core/json.h"
#include "recipe/recipe.h"

int pb_test_budget_validate(const pb_test *test);

/* `suites` is as in junit.h, and `gpus` as in gpu/host.h or NULL. Returns a new object:
 * {"passed", "failed", "skipped", "excluded", "budget", "budget_for",
 *  "failures": {SUITE: [CASE]}, "unstarted": [SUITE]} */
json_t *pb_test_summary(const pb_test *test, json_t *suites, const json_t *gpus);
/* Fails if a suite did not run, or if more tests failed than the budget allows. */
int pb_test_budget_enforce(const json_t *summary);
