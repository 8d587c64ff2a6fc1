/*
 * A fake GPU's streams, events and graphs. Each stream has a thread, which starts its work late
 * unless the host waits for it, so a missing wait gives wrong data.
 */
#pragma once

#include "emulator.h"

#include <stdbool.h>

typedef struct fake_stream fake_stream;
typedef struct fake_event fake_event;
typedef struct fake_graph fake_graph;

fake_stream *fake_stream_create(void);
void fake_stream_destroy(fake_stream *stream);
/* The default stream of a device stands for NULL. */
fake_stream *fake_stream_or_default(void *stream, int device);
void fake_stream_launch(fake_stream *stream, const emulated_kernel *kernel, int blocks, int threads,
                        const void *arguments);
void fake_stream_copy(fake_stream *stream, void *to, const void *from, size_t bytes);
void fake_stream_drain(fake_stream *stream);
void fake_streams_drain_all(void);

fake_event *fake_event_create(void);
void fake_event_record(fake_event *event, fake_stream *stream);
/* Fails if only one of the two is in a capture. */
bool fake_stream_wait_event(fake_stream *stream, const fake_event *event);
bool fake_event_is_done(const fake_event *event, bool waits);

void fake_capture_begin(fake_stream *stream);
fake_graph *fake_capture_end(fake_stream *stream);
/* 0 outside a capture. */
uint64_t fake_capture_id(const fake_stream *stream);
void fake_graph_launch(const fake_graph *graph, fake_stream *stream);
void fake_graph_destroy(fake_graph *graph);
