/* The graph, its keys and the scheduler, with steps that only count. */
#include "testing.h"

#include "solve/scheduler.h"

#include <stdatomic.h>

typedef struct {
    const char *result; /* NULL fails */
    int runs, order;
    pthread_barrier_t *barrier;
} work;

static atomic_int clock_hand, running, most_running, deliveries;

static const pb_field result_field = {"result", JSON_STRING, PB_WHOLE_ID};
static const pb_field *const fields[] = {&result_field, NULL};

static int make(pb_step *step)
{
    work *self = step->detail;
    int now = ++running;
    for (int most = most_running;
         now > most && !atomic_compare_exchange_weak(&most_running, &most, now);)
        continue;
    if (self->barrier)
        pthread_barrier_wait(self->barrier);
    self->runs++;
    self->order = ++clock_hand;
    running--;
    if (!self->result)
        return pb_fail("it was meant to fail");
    return pb_record_set(step->record, &result_field, json_string(self->result));
}

static void deliver(pb_step *step)
{
    deliveries++;
}

typedef struct {
    pb_store store;
    pb_solver solver;
    pb_steps steps;
} graph;

static void graph_release(graph *self)
{
    PB_EACH (step, self->steps)
        pb_step_free(*step);
    pb_steps_release(&self->steps);
    pb_pool_free(self->solver.pool);
    pb_store_release(&self->store);
}

static void open_graph(graph *self, const pb_solver_policy *policy)
{
    static const pb_solver_policy plain = {fields, .deliver = deliver};
    assert_ok(pb_store_open(&self->store, "cache", "full"));
    self->solver = (pb_solver){policy ?: &plain, &self->store, pb_pool_new(), "project"};
    most_running = deliveries = 0;
}

static pb_step *add(graph *self, const char *name, work *detail, pb_step *below)
{
    static const pb_step_kind kind = {.make = make, .unpacks_below = true};
    pb_step *step = pb_step_alloc(name, &kind, &(pb_steps){&below, below != NULL}, true);
    step->solver = &self->solver;
    step->detail = detail;
    pb_step_input(step, "name", "%s", name);
    PB_PUSH(self->steps, step);
    return step;
}

static int solve(const graph *self, int jobs)
{
    return pb_schedule(&self->steps, &(pb_schedule_limits){jobs});
}

/* `how` has a letter for each way in which it differs from the plain step. */
static pb_digest key_of(const char *how)
{
    PB_AUTO(graph) all = {0};
    open_graph(&all, NULL);
    pb_step *lower = add(&all, strchr(how, 'r') ? "renamed" : "lower", NULL, NULL);
    lower->alias = strchr(how, 'a') ? "1" : NULL;
    lower->id = pb_digest_of_text(strchr(how, 'i') ? "other" : "id");
    pb_step *step = add(&all, "upper", NULL, strchr(how, 'm') ? NULL : lower);
    if (strchr(how, 'm'))
        PB_PUSH(step->mounted, lower);
    pb_step_input(step, strchr(how, 'o') ? "b" : "a", "same");
    pb_step_input(step, strchr(how, 'o') ? "a" : "b", "%s", strchr(how, 'v') ? "other" : "same");
    assert_ok(pb_step_find_key(step));
    return step->key;
}

TEST(a_key_follows_values_and_dependencies_but_not_order_or_aliased_names)
{
    assert_string_equal(key_of("").text, key_of("o").text);
    assert_string_equal(key_of("a").text, key_of("ar").text);
    const char *const ways[] = {"", "v", "i", "r", "m", "mi"};
    for (size_t i = 0; i < PB_COUNT(ways); i++)
        for (size_t j = 0; j < i; j++)
            assert_string_not_equal(key_of(ways[i]).text, key_of(ways[j]).text);
}

static int runs_of_upper(const char *input, const char *result)
{
    PB_AUTO(graph) all = {0};
    work lower = {result}, upper = {"upper"};
    open_graph(&all, NULL);
    pb_step *first = add(&all, "lower", &lower, NULL);
    pb_step_input(first, "source", "%s", input);
    add(&all, "upper", &upper, first);
    assert_ok(solve(&all, 2));
    return upper.runs;
}

TEST(a_step_runs_again_only_if_a_result_below_has_changed)
{
    assert_int_equal(runs_of_upper("a", "x"), 1);
    assert_int_equal(runs_of_upper("a", "x"), 0);
    assert_int_equal(runs_of_upper("b", "x"), 0);
    assert_int_equal(runs_of_upper("c", "y"), 1);
}

TEST(random_graphs_run_each_step_once_after_its_dependencies_and_within_the_jobs)
{
    enum { STEPS = 30 };
    for (uint64_t round = 1; round <= 8; round++) {
        uint64_t seed = round * 0x9e3779b97f4a7c15;
        PB_AUTO(graph) all = {0};
        work works[STEPS];
        open_graph(&all, NULL);
        for (size_t i = 0; i < STEPS; i++) {
            const char *name =
                pb_pool_own(all.solver.pool, pb_format("%ju-%zu", (uintmax_t)round, i));
            works[i] = (work){name};
            pb_step *step =
                add(&all, name, &works[i],
                    i && next_random(&seed) % 2 ? all.steps.items[next_random(&seed) % i] : NULL);
            while (i && next_random(&seed) % 2)
                PB_PUSH(step->mounted, all.steps.items[next_random(&seed) % i]);
        }
        int jobs = 1 + (int)(round % 3);
        assert_ok(solve(&all, jobs));
        assert_in_range(most_running, 1, jobs);
        assert_int_equal(deliveries, STEPS);
        for (size_t i = 0; i < STEPS; i++) {
            PB_AUTO(pb_steps) needed = pb_step_dependencies(all.steps.items[i]);
            assert_int_equal(works[i].runs, 1);
            PB_EACH (other, needed)
                assert_true(((work *)(*other)->detail)->order < works[i].order);
        }
    }
}

TEST(after_a_failure_what_runs_is_kept_and_what_needs_it_is_skipped)
{
    PB_AUTO(graph) all = {0};
    pthread_barrier_t both;
    pthread_barrier_init(&both, NULL, 2);
    work bad = {NULL, .barrier = &both}, good = {"good", .barrier = &both}, later = {"later"};
    open_graph(&all, NULL);
    pb_step *failing = add(&all, "bad", &bad, NULL), *beside = add(&all, "good", &good, NULL);
    pb_step *above = add(&all, "later", &later, failing);
    alarm(60); /* the barrier holds them unless they run side by side */
    assert_int_equal(solve(&all, 2), -1);
    alarm(0);
    assert_string_equal(failing->error, "it was meant to fail");
    assert_int_equal(beside->status, PB_BUILT);
    assert_int_equal(above->status, PB_SKIPPED);
    assert_int_equal(later.runs, 0);
}

static json_t *find_shared(pb_step *step, const pb_digest *key)
{
    return pb_equal(step->name, "shared") ? json_pack("{s:s}", "result", "theirs")
                                          : json_pack("{s:i}", "result", 1);
}

static const pb_solver_policy sharing = {fields, .find_shared = find_shared};

TEST(a_record_with_a_field_of_another_type_is_passed_over)
{
    PB_AUTO(graph) all = {0};
    work own = {"ours"};
    open_graph(&all, &sharing);
    pb_step *step = add(&all, "mistyped", &own, NULL);
    assert_ok(solve(&all, 1));
    assert_string_equal(pb_record_text(step->record, &result_field), "ours");
}

TEST(a_shared_record_spares_the_work_and_is_kept)
{
    for (int round = 0; round < 2; round++) {
        PB_AUTO(graph) all = {0};
        work shared = {"ours"};
        open_graph(&all, round ? NULL : &sharing);
        pb_step *step = add(&all, "shared", &shared, NULL);
        assert_ok(solve(&all, 1));
        assert_int_equal(shared.runs, 0);
        assert_string_equal(pb_record_text(step->record, &result_field), "theirs");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_key_follows_values_and_dependencies_but_not_order_or_aliased_names),
        IN_FOLDER(a_step_runs_again_only_if_a_result_below_has_changed),
        IN_FOLDER(random_graphs_run_each_step_once_after_its_dependencies_and_within_the_jobs),
        IN_FOLDER(after_a_failure_what_runs_is_kept_and_what_needs_it_is_skipped),
        IN_FOLDER(a_record_with_a_field_of_another_type_is_passed_over),
        IN_FOLDER(a_shared_record_spares_the_work_and_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
