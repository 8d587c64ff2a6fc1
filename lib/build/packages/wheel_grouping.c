#include "build/packages/wheel_grouping.h"

#include "build/packages/wheel_part.h"
#include "core/process.h"
#include "core/threads.h"

/* Docker allows 125 layers. Some are left for users who build on the image. */
enum { IMAGE_LAYERS = 120, OTHER_LAYERS_OF_IMAGE = 8, OTHER_LAYERS_OF_STEP = 3 };
enum { LARGE_WHEEL = 1 << 20, GROUPS = 8 };
/* The spare threads keep the cores busy while others wait for a disk or a registry. */
enum { DOWNLOADERS = 8, SPARE_MAKERS = 2, MOST_MAKERS = 16 };

typedef struct {
    json_t *entry;
    int64_t size;
    pb_step *part; /* the part that has only this wheel */
} wheel;

typedef struct {
    pb_step *step;
    json_t *layout;
    PB_LIST(wheel) wheels;
    size_t room, groups;
    pb_steps *parts;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    size_t asked, sized;  /* counts of wheels */
    PB_LIST(wheel) ready; /* parts to make */
    int free_makers;
    bool has_failed;
} grouping;

static size_t has_pip(const pb_package_set *set)
{
    return set->pip.count || set->pip_requirements.count;
}

/* The layers that the image can spare are shared evenly between its pip steps. */
size_t pb_wheel_layer_budget(const pb_step *step)
{
    const pb_build *build = step->build;
    const pb_recipe *recipe = build->recipe;
    size_t taken =
        OTHER_LAYERS_OF_IMAGE + build->base->image.layers.count + build->base->steps.count;
    size_t sets = has_pip(&recipe->packages), rebuilds = 0;
    PB_EACH (component, recipe->components)
        rebuilds |= (*component)->rebuild;
    PB_EACH (component, recipe->shipped) {
        taken += 1 + ((*component)->packages.apt.count > 0) + 2 * (size_t)(*component)->rebuild;
        sets += has_pip(&(*component)->packages) +
                ((*component)->rebuild && has_pip(&(*component)->build_packages));
    }
    sets += rebuilds && has_pip(&recipe->build_packages);
    size_t share = (IMAGE_LAYERS - PB_MIN(taken, IMAGE_LAYERS)) / PB_MAX(sets, 1);
    size_t enough = json_array_size(pb_package_step_of(step)->files.list) + 2 * (size_t)GROUPS;
    return PB_MIN(share - PB_MIN(share, OTHER_LAYERS_OF_STEP), enough);
}

/* Whether there are too few layers for all wheels. Only then does one wheel's layer depend on the
 * sizes of the others. */
static bool is_crowded(const grouping *self)
{
    return self->wheels.count + self->groups > self->room;
}

/* A pin has no size. A wheel that some cache has a layer for is not downloaded to learn it. */
static int find_size(const grouping *self, wheel *one)
{
    const pb_build *build = self->step->build;
    PB_AUTO_JSON json_t *alone = json_pack("[O]", one->entry);
    one->part =
        pb_wheel_part_new(self->step, pb_json_text(one->entry, "name"), alone, self->layout);
    if ((one->size = pb_package_size(build, one->entry)) >= 0)
        return 0;
    PB_TRY(pb_step_look_up(one->part));
    if ((one->size = json_integer_value(pb_record_get(one->part->record, &pb_field_wheel_size))))
        return 0;
    PB_TRY(pb_package_download(&pb_package_step_of(self->step)->files, build, one->entry));
    one->size = pb_package_size(build, one->entry);
    return 0;
}

/* Doubling the limit moves few wheels, and seldom, as a list grows. */
static int64_t smallest_alone(const grouping *self)
{
    for (int64_t limit = LARGE_WHEEL;; limit *= 2) {
        size_t alone = 0;
        PB_EACH (one, self->wheels)
            alone += one->size >= limit;
        if (alone + self->groups <= self->room)
            return limit;
    }
}

/* A wheel's name decides its group, so adding a package changes only one group. */
static void arrange(grouping *self)
{
    int64_t limit = smallest_alone(self), sizes[GROUPS] = {0};
    PB_AUTO_JSON json_t *groups = json_array();
    for (size_t i = 0; i < self->groups; i++)
        json_array_append_new(groups, json_array());
    PB_EACH (one, self->wheels) {
        pb_digest hash = pb_digest_of_text(pb_json_text(one->entry, "name"));
        size_t number =
            strtoul(hash.text + strlen(hash.text) - 4, NULL, 16) % PB_MAX(self->groups, 1);
        if (one->size < limit) {
            json_array_append(json_array_get(groups, number), one->entry);
            sizes[number] += one->size;
            continue;
        }
        PB_PUSH(*self->parts, one->part);
        if (is_crowded(self))
            PB_PUSH(self->ready, *one);
    }
    PB_JSON_EACH (group, groups) {
        if (!json_array_size(group))
            continue;
        PB_AUTO_FREE char *name = pb_format("(small-%zu)", group_index + 1);
        pb_step *part = pb_wheel_part_new(self->step, name, group, self->layout);
        PB_PUSH(*self->parts, part);
        PB_PUSH(self->ready, (wheel){.size = sizes[group_index], part});
    }
}

/* These two are called, and return, with the mutex held. */
static int find_next_size(grouping *self)
{
    wheel *one = &self->wheels.items[self->asked++];
    pthread_mutex_unlock(&self->mutex);
    int result = find_size(self, one);
    pthread_mutex_lock(&self->mutex);
    PB_TRY(result);
    if (one->size >= LARGE_WHEEL && !is_crowded(self))
        PB_PUSH(self->ready, *one);
    if (++self->sized == self->wheels.count)
        arrange(self);
    return 0;
}

/* The largest goes first, so that no core is idle while the last ones are made. */
static int make_largest(grouping *self)
{
    wheel *largest = self->ready.items;
    PB_EACH (one, self->ready)
        largest = one->size > largest->size ? one : largest;
    pb_step *part = largest->part;
    *largest = self->ready.items[--self->ready.count];
    self->free_makers--;
    pthread_mutex_unlock(&self->mutex);
    int result = pb_part_obtain(part);
    pthread_mutex_lock(&self->mutex);
    self->free_makers++;
    return result;
}

static int work(size_t worker, void *context)
{
    grouping *self = context;
    int result = 0;
    pthread_mutex_lock(&self->mutex);
    while (!self->has_failed && (self->sized < self->wheels.count || self->ready.count)) {
        bool may_ask = self->asked < self->wheels.count && self->asked - self->sized < DOWNLOADERS;
        if (!may_ask && !(self->ready.count && self->free_makers)) {
            pthread_cond_wait(&self->changed, &self->mutex);
            continue;
        }
        result = may_ask ? find_next_size(self) : make_largest(self);
        self->has_failed |= result < 0;
        pthread_cond_broadcast(&self->changed);
    }
    pthread_mutex_unlock(&self->mutex);
    return result;
}

int pb_wheel_parts_obtain(pb_step *step, const json_t *wheels, json_t *layout, pb_steps *parts)
{
    size_t room = pb_wheel_layer_budget(step);
    int makers =
        PB_MIN((step->build->options->jobs ?: pb_core_count()) + SPARE_MAKERS, MOST_MAKERS);
    grouping self = {step,
                     layout,
                     .room = room,
                     PB_MIN(GROUPS, (room + 1) / 2),
                     parts,
                     PTHREAD_MUTEX_INITIALIZER,
                     PTHREAD_COND_INITIALIZER,
                     .free_makers = makers};
    PB_POOL_LIST(step->build->pool, self.wheels, json_array_size(wheels));
    PB_JSON_EACH (entry, wheels)
        self.wheels.items[entry_index].entry = entry;
    int threads = (int)PB_MIN(self.wheels.count, (size_t)makers + DOWNLOADERS);
    int result = pb_parallel_for(threads, threads, work, &self);
    free(self.ready.items);
    return result;
}
