/* The CPU backend, which defines what the kernels must give. Shapes are already checked. */
#pragma once

#include "../kernels/arguments.h"

primuscomm_status comm_reference_layout(const primuscomm_routing *routing,
                                        const primuscomm_layout *layout);
primuscomm_status comm_reference_permute(const primuscomm_row_map *map,
                                         const primuscomm_bf16 *tokens, primuscomm_bf16 *packed);
primuscomm_status comm_reference_combine(const primuscomm_row_map *map,
                                         const primuscomm_bf16 *packed, const float *weights,
                                         primuscomm_bf16 *tokens);
