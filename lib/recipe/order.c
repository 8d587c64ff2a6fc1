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
    return pb_fail_at(at, "the components form a cycle: %s%s; remove one of these needs",
                      cycle.data, component->name.text);
}

static int place(sorter *state, pb_component *component);

/* Places each named component, and marks it in `follows` and, if that is given, in `needed`. */
static int place_named(sorter *state, const pb_texts *names, bool *follows, bool *needed)
{
    PB_EACH (name, *names) {
        pb_component *other;
        if (pb_component_find(state->recipe, name->text, &other) < 0)
            return pb_error_locate(name->at);
        PB_TRY(refuse_cycle(state, other, name->at));
        PB_TRY(place(state, other));
        follows[other->index] = true;
        for (size_t i = 0; i < other->index; i++)
            follows[i] |= other->follows[i];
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
    PB_PUSH(state->path, component);
    PB_TRY(place_named(state, &component->need_names, follows, needed));
    PB_TRY(place_named(state, &component->after_names, follows, NULL));
    state->path.count--;
    PB_EACH (earlier, state->sorted)
        if (needed[(*earlier)->index])
            PB_PUSH(component->needs, *earlier);
    pb_pool_own(pool, component->needs.items);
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
    PB_EACH (component, state.sorted)
        recipe->components.items[(*component)->index] = *component;
    return 0;
}
