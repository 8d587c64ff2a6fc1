/* The CPU's expert-parallel steps, which the kernels must match bit for bit. */
#pragma once

#include "../kernels/arguments.h"

primuscomm_status comm_reference_layout(const primuscomm_routing *routing,
                                        const primuscomm_layout *layout);
primuscomm_status comm_reference_scatter(const row_arguments *args);
primuscomm_status comm_reference_gather(const row_arguments *args);
void comm_reference_cast_fp8(const fp8_arguments *args);
void comm_reference_localize(const localize_arguments *args);
