/*
 * The argument checks that dispatch and combine share, with a handle and with a route. They keep
 * nothing.
 */
#pragma once

#include "../group/route.h"

primuscomm_status comm_check_routing(const primuscomm_group *group,
                                     const primuscomm_routing *routing,
                                     const primuscomm_layout *layout, int32_t max_tokens);
/* `rows` is how many may arrive. */
primuscomm_status comm_check_rows(int32_t tokens, int64_t rows, size_t row_bytes,
                                  const void *token_array, const void *received);
primuscomm_status comm_check_sum(int32_t tokens, int64_t rows, const primuscomm_row_sum *sum,
                                 const void *token_array, const void *received);
