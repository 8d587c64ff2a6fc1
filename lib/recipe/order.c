#include "recipe/order.h"

typedef struct {
    pb_recipe *recipe;
    pb_components sorted, path;
} sorter;

static void sorter_release(sorter *state)
{
    free(state->sorted.items);
    free(state->path.items);
}

int pb_component_find(const pb_recipe *recipe, const char *name, pb_component **component)
{
    PB_EACH (candidate, recipe->components)
        if (pb_equal((*candidate)->name.text, name)) {
            *component = *candidate;
            return 0;
        }
    pb_suggestion suggestion = {.word = name};
    PB_EACH (candidate, recipe->components)
        pb_suggestion_offer(&suggestion, (*candidate)->name.text);
    if (suggestion.best)
        return pb_fail_usage("unknown component \"%s\"; did you mean \"%s\"?", name,
                             suggestion.best);
    return pb_fail_usage("unknown component \"%s\"; %s has none of that name", name, recipe->path);
}

static int refuse_cycle(const sorter *state, const pb_component *component, pb_position at)
{
    PB_AUTO(pb_buffer) cycle = {0};
    PB_EACH (step, state->path)
        if (cycle.size || *step == component)
            pb_buffer_printf(&cycle, "%s -> ", (*step)->name.text);
    if (!cycle.size)
        return 0;
    return pb_fail_at(at, "the components form a cycle: %s%s; remove one of these needs or uses",
                      cycle.data, component->name.text);
}

static int place(sorter *state, pb_component *component);

static int place_one(sorter *state, pb_text name, pb_component **other)
{
    if (pb_component_find(state->recipe, name.text, other) < 0)
        return pb_error_locate(name.at), -1;
    return refuse_cycle(state, *other, name.at) ?: place(state, *other);
}

/* Adds `other`, and every component in `others`, to the set. */
static void add_to_set(bool *set, const pb_component *other, const bool *others)
{
    set[other->index] = true;
    for (size_t i = 0; i < other->index; i++)
        set[i] |= others[i];
}

static int find_artifact(pb_component *producer, pb_use *use)
{
    PB_AUTO(pb_buffer) names = {0};
    PB_EACH (artifact, producer->artifacts) {
        if (pb_equal(artifact->name.text, use->name)) {
            artifact->is_used = true;
            use->artifact = artifact;
            return 0;
        }
        pb_buffer_printf(&names, "%s%s", names.size ? ", " : "it has ", artifact->name.text);
    }
    return pb_fail_at(use->producer.at, "%s has no artifact \"%s\"; %s", producer->name.text,
                      use->name, names.data ?: "list it under its `artifacts`");
}

/* A consumer does not see the producer's layer, so `uses` orders the builds but not the layers. */
static int place_producers(sorter *state, pb_component *component)
{
    PB_EACH (use, component->uses) {
        pb_component *producer;
        PB_TRY(place_one(state, use->producer, &producer));
        PB_TRY(find_artifact(producer, use));
        add_to_set(component->awaits, producer, producer->awaits);
    }
    return 0;
}

/* Places each named component, and adds it to `follows` and, if that is given, to `needed`. */
static int place_named(sorter *state, const pb_texts *names, bool *follows, bool *needed)
{
    PB_EACH (name, *names) {
        pb_component *other;
        PB_TRY(place_one(state, *name, &other));
        add_to_set(follows, other, other->follows);
        if (!needed)
            continue;
        needed[other->index] = true;
        PB_EACH (indirect, other->needs)
            needed[(*indirect)->index] = true;
    }
    return 0;
}

static int place(sorter *state, pb_component *component)
{
    if (component->follows)
        return 0;
    pb_pool *pool = state->recipe->pool;
    size_t count = state->recipe->components.count;
    bool *follows = pb_pool_own(pool, pb_alloc(count));
    PB_AUTO_FREE bool *needed = pb_alloc(count);
    component->awaits = pb_pool_own(pool, pb_alloc(count));
    PB_PUSH(state->path, component);
    PB_TRY(place_named(state, &component->need_names, follows, needed));
    PB_TRY(place_named(state, &component->after_names, follows, NULL));
    PB_TRY(place_producers(state, component));
    state->path.count--;
    PB_EACH (earlier, state->sorted)
        if (needed[(*earlier)->index])
            PB_PUSH(component->needs, *earlier);
    pb_pool_own(pool, component->needs.items);
    PB_EACH (need, component->needs) {
        add_to_set(component->awaits, *need, (*need)->awaits);
        if (component->rebuild && !(*need)->ships)
            return pb_fail_at(component->name.at,
                              "%s needs %s, which has `ship: false`, so no job can rebuild it; "
                              "leave out one of them",
                              component->name.text, (*need)->name.text);
    }
    component->follows = follows;
    component->index = state->sorted.count;
    PB_PUSH(state->sorted, component);
    return 0;
}

int pb_components_order(pb_recipe *recipe)
{
    PB_AUTO(sorter) state = {recipe};
    PB_EACH (component, recipe->components)
        PB_TRY(place(&state, *component));
    PB_EACH (component, state.sorted) {
        recipe->components.items[(*component)->index] = *component;
        if ((*component)->ships)
            PB_PUSH(recipe->shipped, *component);
    }
    pb_pool_own(recipe->pool, recipe->shipped.items);
    return 0;
}
