/*
 * The CPU's versions of the expert-parallel kernels, which the GPU must match bit for bit.
 *
 * They keep no state, and borrow their arrays for the call.
 */
#pragma once

#include "../kernels/arguments.h"

primuscomm_status comm_reference_layout(const primuscomm_routing *routing,
                                        const primuscomm_layout *layout);
primuscomm_status comm_reference_scatter(const row_arguments *args);
primuscomm_status comm_reference_gather(const row_arguments *args);
void comm_reference_cast_fp8(const fp8_arguments *args);
void comm_reference_localize(const localize_arguments *args);
