/*
 * Streams and graphs, as a caller would get them from CUDA or HIP. The caller destroys what it
 * creates.
 */
#pragma once

#include "../include/primuscomm.h"

primuscomm_status streams_create(primuscomm_device *device, primuscomm_stream *stream);
void streams_destroy(primuscomm_device *device, primuscomm_stream stream);

primuscomm_status graph_begin(const primuscomm_queue *queue);
primuscomm_status graph_end(const primuscomm_queue *queue, void **graph);
primuscomm_status graph_launch(const primuscomm_queue *queue, void *graph);
void graph_destroy(const primuscomm_queue *queue, void *graph);
