/* Verifies the recipe's execution plans, and ships them where libprimuscomm looks for them. */
#pragma once

#include "build/context.h"

/* Fails on an invalid execution plan, before anything is built. */
int pb_plans_check(const pb_build *build);
/* `packages` are the base and the shipped package steps. */
int pb_plans_add(pb_build *build, const pb_steps *packages);
