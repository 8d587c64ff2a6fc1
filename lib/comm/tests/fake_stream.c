#include "fake_stream.h"

#include "../src/common.h"

#include <pthread.h>
#include <stdatomic.h>

enum { DEVICES = 8, LATENESS_NANOSECONDS = 2000000 };

/* A point in a stream. Streams are never freed, so it stays valid. */
struct fake_event {
    fake_stream *stream;
    uint64_t position;
    fake_graph *capture;
};

typedef struct work {
    struct work *next;
    const emulated_kernel *kernel;
    int blocks, threads;
    void *to;
    const void *from;
    size_t bytes; /* of a copy, or of the arguments */
    fake_event awaited;
    _Alignas(16) char arguments[];
} work;

typedef struct {
    work *first, **end;
} work_list;

/* It is captured from one stream. */
struct fake_graph {
    work_list work;
    uint64_t id;
};

struct fake_stream {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    pthread_t thread;
    work_list work;
    uint64_t added, done, wanted;
    bool is_closing;
    fake_graph *capture;
    fake_stream *next;
};

static pthread_mutex_t all_mutex = PTHREAD_MUTEX_INITIALIZER;
static fake_stream *all_streams;

static bool reaches(fake_stream *stream, uint64_t position, bool waits)
{
    pthread_mutex_lock(&stream->mutex);
    if (waits) {
        stream->wanted = MAX(stream->wanted, position);
        pthread_cond_broadcast(&stream->changed);
    }
    while (waits && stream->done < position)
        pthread_cond_wait(&stream->changed, &stream->mutex);
    bool has_reached = stream->done >= position;
    pthread_mutex_unlock(&stream->mutex);
    return has_reached;
}

static void perform(const work *one, uint64_t seed)
{
    if (one->kernel)
        emulator_launch(one->kernel, one->blocks, one->threads, one->arguments, seed | 2);
    else if (one->awaited.stream)
        reaches(one->awaited.stream, one->awaited.position, true);
    else
        memcpy(one->to, one->from, one->bytes);
}

static work *take_work(fake_stream *self)
{
    if (!self->work.first) {
        while (!self->work.first && !self->is_closing)
            pthread_cond_wait(&self->changed, &self->mutex);
        struct timespec late;
        clock_gettime(CLOCK_REALTIME, &late);
        late.tv_nsec += LATENESS_NANOSECONDS;
        late =
            (struct timespec){late.tv_sec + late.tv_nsec / 1000000000, late.tv_nsec % 1000000000};
        while (self->wanted <= self->done && !self->is_closing &&
               pthread_cond_timedwait(&self->changed, &self->mutex, &late) == 0)
            continue;
    }
    work *one = self->work.first;
    if (one && !(self->work.first = one->next))
        self->work.end = &self->work.first;
    return one;
}

static void *run_stream(void *context)
{
    fake_stream *self = context;
    uint64_t seed = strtoull(getenv("FAKE_SEED") ?: "1", NULL, 10);
    pthread_mutex_lock(&self->mutex);
    for (work *one; (one = take_work(self));) {
        pthread_mutex_unlock(&self->mutex);
        perform(one, seed = seed * 0x9e3779b97f4a7c15 + 1);
        free(one);
        pthread_mutex_lock(&self->mutex);
        self->done++;
        pthread_cond_broadcast(&self->changed);
    }
    pthread_mutex_unlock(&self->mutex);
    emulator_release();
    return NULL;
}

fake_stream *fake_stream_create(void)
{
    fake_stream *self = malloc(sizeof *self);
    *self = (fake_stream){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                          .work.end = &self->work.first};
    if (pthread_create(&self->thread, NULL, run_stream, self) != 0)
        abort();
    pthread_mutex_lock(&all_mutex);
    self->next = all_streams;
    all_streams = self;
    pthread_mutex_unlock(&all_mutex);
    return self;
}

void fake_stream_destroy(fake_stream *stream)
{
    pthread_mutex_lock(&stream->mutex);
    stream->is_closing = true;
    pthread_cond_broadcast(&stream->changed);
    pthread_mutex_unlock(&stream->mutex);
    pthread_join(stream->thread, NULL);
}

fake_stream *fake_stream_or_default(void *stream, int device)
{
    static fake_stream *defaults[DEVICES];
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    if (stream)
        return stream;
    pthread_mutex_lock(&mutex);
    stream = defaults[device] = defaults[device] ?: fake_stream_create();
    pthread_mutex_unlock(&mutex);
    return stream;
}

static void append(work_list *list, work *one)
{
    *list->end = one;
    list->end = &one->next;
}

static void add_work(fake_stream *stream, const work *head, const void *arguments)
{
    size_t bytes = head->kernel ? head->bytes : 0;
    work *one = malloc(sizeof *one + bytes);
    *one = *head;
    one->next = NULL;
    if (bytes)
        memcpy(one->arguments, arguments, bytes);
    if (fake_capture_id(stream))
        return append(&stream->capture->work, one);
    pthread_mutex_lock(&stream->mutex);
    append(&stream->work, one);
    stream->added++;
    pthread_cond_broadcast(&stream->changed);
    pthread_mutex_unlock(&stream->mutex);
}

void fake_stream_launch(fake_stream *stream, const emulated_kernel *kernel, int blocks, int threads,
                        const void *arguments)
{
    add_work(stream, &(work){.kernel = kernel, blocks, threads, .bytes = kernel->argument_bytes},
             arguments);
}

void fake_stream_copy(fake_stream *stream, void *to, const void *from, size_t bytes)
{
    add_work(stream, &(work){.to = to, from, bytes}, NULL);
}

static uint64_t position_of(fake_stream *stream)
{
    pthread_mutex_lock(&stream->mutex);
    uint64_t position = stream->added;
    pthread_mutex_unlock(&stream->mutex);
    return position;
}

void fake_stream_drain(fake_stream *stream)
{
    reaches(stream, position_of(stream), true);
}

void fake_streams_drain_all(void)
{
    pthread_mutex_lock(&all_mutex);
    fake_stream *first = all_streams;
    pthread_mutex_unlock(&all_mutex);
    for (fake_stream *one = first; one; one = one->next)
        fake_stream_drain(one);
}

fake_event *fake_event_create(void)
{
    return calloc(1, sizeof(fake_event));
}

void fake_event_record(fake_event *event, fake_stream *stream)
{
    *event = (fake_event){stream, position_of(stream), stream->capture};
}

bool fake_stream_wait_event(fake_stream *stream, const fake_event *event)
{
    if (event->stream && !event->capture && !stream->capture)
        add_work(stream, &(work){.awaited = *event}, NULL);
    return event->capture == stream->capture;
}

bool fake_event_is_done(const fake_event *event, bool waits)
{
    return !event->stream || reaches(event->stream, event->position, waits);
}

void fake_capture_begin(fake_stream *stream)
{
    static atomic_uint_fast64_t captures;
    stream->capture = malloc(sizeof *stream->capture);
    *stream->capture = (fake_graph){{NULL, &stream->capture->work.first}, ++captures};
}

fake_graph *fake_capture_end(fake_stream *stream)
{
    fake_graph *graph = stream->capture;
    stream->capture = NULL;
    return graph;
}

uint64_t fake_capture_id(const fake_stream *stream)
{
    return stream->capture ? stream->capture->id : 0;
}

void fake_graph_launch(const fake_graph *graph, fake_stream *stream)
{
    for (const work *one = graph->work.first; one; one = one->next)
        add_work(stream, one, one->arguments);
}

void fake_graph_destroy(fake_graph *graph)
{
    while (graph->work.first) {
        work *one = graph->work.first;
        graph->work.first = one->next;
        free(one);
    }
    free(graph);
}
