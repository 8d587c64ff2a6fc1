#include "solve/solver.h"

#include "core/process.h"
#include "core/threads.h"
#include "oci/layer_reader.h"

enum { PARALLEL_UNPACKS = 4 };

static void take_id_from_record(pb_step *step)
{
    step->id = pb_record_id(step->record, step->solver->policy->fields);
}

/* Takes ownership of `record`, which may be NULL. */
static bool use_entry(pb_step *step, json_t *record)
{
    if (!pb_record_is_well_typed(record, step->solver->policy->fields) ||
        (step->kind->outdated && step->kind->outdated(step, record)))
        return json_decref(record), false;
    json_decref(step->record);
    step->record = record;
    step->status = PB_CACHED;
    take_id_from_record(step);
    return true;
}

static json_t *find_local(const pb_step *step, const pb_digest *key)
{
    PB_AUTO_JSON json_t *record = pb_store_get_record(step->solver->store, key);
    PB_AUTO_JSON json_t *layers = pb_record_layers(record);
    PB_JSON_EACH (layer, layers)
        if (!pb_layer_from_record(step->solver->store, layer, &(pb_layer){0}))
            return NULL;
    return PB_STEAL(record);
}

static bool use_local_entry(pb_step *step)
{
    return use_entry(step, find_local(step, &step->key));
}

/* The entry is also stored locally, so that it needs no shared cache once its layer is fetched. */
static bool use_and_store_entry(pb_step *step, json_t *record)
{
    if (!use_entry(step, record))
        return step->source = NULL, false;
    pb_store_put_record(step->solver->store, &step->key, step->record);
    return true;
}

static json_t *find_shared(pb_step *step, const pb_digest *key)
{
    const pb_solver_policy *policy = step->solver->policy;
    return policy->find_shared ? policy->find_shared(step, key) : NULL;
}

static bool use_shared_entry(pb_step *step)
{
    return use_and_store_entry(step, find_shared(step, &step->key));
}

static bool use_former_entry(pb_step *step, json_t *record)
{
    if (record && !step->solver->policy->former_result_serves(step, record))
        json_decref(PB_STEAL(record));
    return use_and_store_entry(step, record);
}

int pb_step_look_up(pb_step *step)
{
    if (*step->id.text)
        return 0;
    PB_TRY(pb_step_find_key(step));
    const pb_solver_policy *policy = step->solver->policy;
    bool is_slow = step->kind->has_slow_former_key;
    if (is_slow && (use_local_entry(step) || use_shared_entry(step)))
        return pb_error_clear(), 0;
    if (policy->former_key)
        step->released_key = policy->former_key(step);
    const pb_digest *released = *step->released_key.text ? &step->released_key : NULL;
    const pb_store *store = step->solver->store;
    if (pb_step_has_record(step)) {
        (void)(use_local_entry(step) ||
               (released && use_former_entry(step, find_local(step, released))) ||
               (!is_slow && use_shared_entry(step)) ||
               (released && use_former_entry(step, find_shared(step, released))));
    } else {
        step->id = step->key;
        step->tree = released && pb_store_has_tree(store, released) ? *released : step->key;
        step->status = pb_store_has_tree(store, &step->tree) ? PB_CACHED : PB_SKIPPED;
    }
    pb_error_clear();
    return 0;
}

pb_digest pb_step_family(const pb_step *step)
{
    PB_AUTO_FREE char *text =
        pb_format("last inputs %s %s%s", step->name, step->solver->project,
                  step->platform == PB_HOST_PLATFORM ? "" : step->platform->cpu);
    return pb_digest_of_text(text);
}

json_t *pb_step_last_inputs(const pb_step *step)
{
    pb_digest key = pb_step_family(step);
    return pb_store_get_record(step->solver->store, &key);
}

static int remember_inputs(const pb_step *step)
{
    PB_AUTO_JSON json_t *last = pb_step_last_inputs(step);
    pb_digest key = pb_step_family(step);
    return json_equal(last, step->inputs)
               ? 0
               : pb_store_put_record(step->solver->store, &key, step->inputs);
}

static int make_remotely(pb_step *step)
{
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, step->name, "queued");
    step->began = pb_now();
    int result = step->solver->policy->make_remotely(step, use_shared_entry);
    step->seconds = pb_now() - step->began;
    PB_TRY(result);
    step->status = PB_BUILT;
    pb_note("came back after %.1f s", step->seconds);
    return 0;
}

/* The steps below are unpacked first, so that the measured time is this step's own. */
static int make(pb_step *step)
{
    const pb_store *store = step->solver->store;
    PB_AUTO(pb_strings) stack = {0};
    const pb_solver_policy *policy = step->solver->policy;
    if (!step->kind->runs_nothing && policy->require_executor)
        PB_TRY(policy->require_executor(step));
    if (step->kind->fetch && !step->kind->fetches_lazily)
        PB_TRY(step->kind->fetch(step));
    if (!step->kind->unpacks_below)
        PB_TRY(pb_steps_unpack(&step->below, &stack));
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, step->name, "waiting for another build");
    PB_AUTO_CLOSE int lock = pb_store_lock_key(store, &step->key);
    PB_TRY(lock);
    if (pb_step_has_record(step) ? use_local_entry(step) : pb_store_has_tree(store, &step->tree)) {
        step->status = PB_CACHED;
        return 0;
    }
    pb_progress_action(step->kind->is_check ? "running" : "building", 0);
    if (!step->parent)
        pb_task_announce(&task);
    step->began = pb_now();
    step->record = json_object();
    int result = (policy->before_make ? policy->before_make(step) : 0) ?: step->kind->make(step);
    step->seconds = pb_now() - step->began;
    PB_TRY(result);
    if (pb_step_has_record(step)) {
        PB_TRY(pb_store_put_record(store, &step->key, step->record));
        take_id_from_record(step);
    }
    step->status = PB_BUILT;
    json_int_t size = 0;
    PB_AUTO_JSON json_t *layers = pb_record_layers(step->record);
    PB_JSON_EACH (layer, layers)
        size += json_integer_value(json_object_get(layer, "size"));
    pb_note("%s in %.1f s%s%s", step->kind->is_check ? "ran" : "built", step->seconds,
            size ? ", " : "", size ? pb_human_size(size).text : "");
    return 0;
}

static int take_from_draft(pb_step *step)
{
    const pb_step *draft = step->draft;
    PB_TRY(pb_step_identify(step->draft));
    PB_AUTO_JSON json_t *record = json_deep_copy(draft->record);
    int confirmed = step->kind->confirm_draft(step, record);
    if (confirmed <= 0)
        return confirmed;
    PB_TRY(pb_store_put_record(step->solver->store, &step->key, record));
    step->record = PB_STEAL(record);
    take_id_from_record(step);
    step->source = draft->source;
    step->status = draft->status;
    step->began = draft->began;
    step->seconds = draft->seconds;
    return 0;
}

static int identify(pb_step *step)
{
    if (step->settled)
        return 0;
    const pb_solver_policy *policy = step->solver->policy;
    PB_AUTO(pb_steps) dependencies = pb_step_dependencies(step);
    PB_EACH (other, dependencies)
        PB_TRY(pb_step_identify(*other));
    PB_TRY(pb_step_look_up(step));
    if (!*step->id.text && step->draft)
        PB_TRY(take_from_draft(step));
    if (!*step->id.text)
        PB_TRY((policy->is_remote && policy->is_remote(step) ? make_remotely : make)(step));
    if (*step->key.text && !step->is_draft && !step->parent)
        PB_TRY(remember_inputs(step));
    if (policy->announce)
        policy->announce(step);
    if (step->kind->accept)
        PB_TRY(step->kind->accept(step));
    if (policy->settle)
        policy->settle(step);
    step->settled = true;
    return 0;
}

typedef struct {
    const pb_step *step;
    PB_LIST(pb_layer) layers;
} unpacking;

static int unpack_one(size_t index, void *context)
{
    const unpacking *self = context;
    const pb_store *store = self->step->solver->store;
    const pb_layer *layer = &self->layers.items[index];
    return pb_store_has_intact_tree(store, &layer->diff_id)
               ? 0
               : pb_layer_unpack_into_store(store, layer, self->step->source, self->step->name);
}

int pb_step_unpack_layer(pb_step *step)
{
    const pb_solver *solver = step->solver;
    PB_AUTO_JSON json_t *stored = pb_record_layers(step->record);
    unpacking self = {step};
    PB_POOL_LIST(solver->pool, self.layers, json_array_size(stored));
    PB_JSON_EACH (one, stored)
        pb_layer_from_record(solver->store, one, &self.layers.items[one_index]);
    if (pb_parallel_for(self.layers.count, PARALLEL_UNPACKS, unpack_one, &self) < 0)
        return solver->policy->unpack_failed ? solver->policy->unpack_failed(step) : -1;
    PB_EACH (layer, self.layers)
        pb_strings_take(&step->trees, pb_store_tree_path(solver->store, &layer->diff_id));
    return 0;
}

static int unpack(pb_step *step)
{
    const pb_store *store = step->solver->store;
    PB_TRY(identify(step));
    if (step->unpacked)
        return 0;
    if (step->ships) {
        PB_TRY((step->kind->unpack ?: pb_step_unpack_layer)(step));
    } else {
        if (!pb_store_has_intact_tree(store, &step->tree)) {
            if (!*step->tree.text || pb_digest_equal(&step->tree, &step->released_key))
                step->tree = step->id;
            PB_TRY(make(step));
        }
        pb_strings_take(&step->trees, pb_store_tree_path(store, &step->tree));
    }
    step->unpacked = true;
    return 0;
}

/* The parent is waiting for its parts, and several of them may fail at once. */
static void fail_parent(const pb_step *part)
{
    pb_step *parent = part->parent;
    pthread_mutex_lock(&parent->upload_mutex);
    if (parent->status != PB_FAILED) {
        parent->status = PB_FAILED;
        parent->error = part->error;
        parent->log_path = part->log_path;
    }
    pthread_mutex_unlock(&parent->upload_mutex);
}

/* A step that fails only because a dependency did has no error of its own, and stays skipped. */
static int run_locked(pb_step *step, int (*work)(pb_step *))
{
    pthread_mutex_lock(&step->mutex);
    pb_error_clear();
    int result = step->status == PB_FAILED ? -1 : work(step);
    if (result < 0 && *pb_error_message()) {
        step->status = PB_FAILED;
        step->error = pb_pool_own(step->solver->pool, pb_copy(pb_error_message()));
        pb_error_attribute(step->name);
        step->solver->exit_code = pb_error_report();
        if (step->parent)
            fail_parent(step);
    }
    pthread_mutex_unlock(&step->mutex);
    return result;
}

int pb_step_identify(pb_step *step)
{
    /* A thread that unpacks the step may hold its mutex for a long time. */
    return step->settled ? 0 : run_locked(step, identify);
}

int pb_steps_unpack(const pb_steps *steps, pb_strings *stack)
{
    PB_EACH (step, *steps) {
        PB_TRY(run_locked(*step, unpack));
        /* overlayfs refuses to stack a folder twice, so only its upper position is kept. */
        PB_EACH (tree, (*step)->trees) {
            pb_strings_remove(stack, *tree);
            pb_strings_add(stack, *tree);
        }
    }
    return 0;
}
