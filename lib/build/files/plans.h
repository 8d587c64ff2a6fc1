/* The recipe's execution plans. They go where libprimuscomm looks for them. */
#pragma once

#include "build/context.h"

/* A plan with a fault fails here, before anything is built. */
int pb_plans_check(const pb_build *build);
/* `packages` are the base and the shipped package steps. */
int pb_plans_add(pb_build *build, const pb_steps *packages);
