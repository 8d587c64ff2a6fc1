#pragma once

#include "fp8.h"
#include "layout.h"
#include "plan.h"
#include "reduce.h"
#include "rows.h"
