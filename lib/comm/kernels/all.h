/*
 * Every kernel. The GPU compilers read this through module.cu, and the tests' emulator reads it as
 * C.
 */
#pragma once

#include "average.h"
#include "collective.h"
#include "combine.h"
#include "dispatch.h"
#include "exchange.h"
#include "fp8.h"
#include "layout.h"
#include "plan.h"
#include "rows.h"
