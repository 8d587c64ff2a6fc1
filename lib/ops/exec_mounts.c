/* What RUN --mount puts into a sandbox. */
#include "ops/exec.h"

#include "build/secrets.h"
#include "core/progress.h"
#include "ops/selection.h"
#include "sandbox/ids.h"
#include "sandbox/stack.h"

enum { SECRET_LIMIT = 16 << 20, LEFT_OUT = 1 };

static int bind_steps(const pb_mount *mount, pb_volume *volume)
{
    volume->kind = PB_VOLUME_STACK;
    PB_TRY(pb_steps_unpack(&mount->from, &volume->stack));
    PB_AUTO_FREE char *resolved = NULL;
    PB_AUTO_FREE char *found = pb_stack_find(&volume->stack, mount->source, &resolved);
    struct stat status = {.st_mode = S_IFDIR};
    if (!resolved ||
        (*resolved && (!found || lstat(found, &status) < 0 || S_ISLNK(status.st_mode))))
        return pb_fail("there is no %s to mount at %s", mount->source, mount->target);
    volume->host = pb_format("/%s", resolved);
    volume->is_folder = S_ISDIR(status.st_mode);
    return 0;
}

static pb_digest cache_id(const pb_mount *mount)
{
    PB_AUTO(pb_hasher) id = {0};
    pb_hasher_printf(&id, "%s %u %u %o", pb_ids_mode(), mount->uid, mount->gid, mount->mode);
    pb_hasher_printf(&id, "%s", mount->id);
    pb_hasher_printf(&id, "%s", mount->source);
    PB_EACH (step, mount->from)
        pb_hasher_printf(&id, "%s", (*step)->id.text);
    return pb_hasher_finish(&id);
}

static int make_cache(const pb_store *store, const pb_mount *mount, const char *path)
{
    PB_AUTO(pb_scratch) fresh = {0};
    PB_TRY(pb_scratch_make(&fresh, store->work.path));
    if (mount->from.count) {
        PB_AUTO(pb_view) view = {0};
        PB_TRY(pb_steps_unpack(&mount->from, &view.stack));
        PB_TRY(pb_view_write(&view, mount->source, fresh.path, true));
    }
    if ((chown(fresh.path, mount->uid, mount->gid) < 0 && !pb_ids_are_single()) ||
        chmod(fresh.path, mount->mode) < 0)
        return pb_fail_errno("cannot prepare the cache for %s", mount->target);
    PB_TRY(pb_make_parent(path));
    /* Another step may have created the cache meanwhile, and may be using it even if it is
     * empty. */
    if (renameat2(AT_FDCWD, fresh.path, AT_FDCWD, path, RENAME_NOREPLACE) < 0 && errno != EEXIST)
        return pb_fail_errno("cannot make %s", path);
    return 0;
}

static int bind_cache(const pb_store *store, const pb_mount *mount, pb_volume *volume)
{
    pb_digest id = cache_id(mount);
    volume->host = pb_store_mount_path(store, &id);
    pb_store_touch(store, volume->host);
    return pb_is_directory(volume->host) ? 0 : make_cache(store, mount, volume->host);
}

/* Locks the caches with sharing=locked or private; waiting satisfies both. Locks are taken in
 * sorted order, so that two steps cannot deadlock. */
static int lock_caches(const pb_store *store, const pb_exec *exec, pb_mount_resources *resources)
{
    PB_AUTO(pb_strings) ids = {0};
    PB_EACH (mount, exec->mounts)
        if (mount->kind == PB_MOUNT_CACHE && mount->is_exclusive &&
            !pb_strings_has(&ids, cache_id(mount).text))
            pb_strings_add(&ids, cache_id(mount).text);
    pb_strings_sort(&ids);
    PB_EACH (text, ids) {
        pb_digest id;
        pb_progress_action("waiting for a cache mount", 0);
        int claim = pb_digest_parse(*text, &id) ?: pb_store_lock_key(store, &id);
        PB_TRY(claim);
        PB_PUSH(resources->locks, claim);
        pb_progress_action("building", 0);
    }
    return 0;
}

static int mount_secret(pb_runner *runner, const pb_mount *mount, pb_volume *volume)
{
    const pb_build_options *options = runner->step->build->options;
    const char *path = pb_env_get(&options->secrets, mount->id);
    const char *variable = pb_env_get(&options->dockerfile.secret_variables, mount->id);
    if (mount->variable)
        pb_env_set(&runner->env, mount->variable, "");
    if (!path && !variable)
        return !mount->is_required
                   ? LEFT_OUT
                   : pb_fail("the secret %s was not given; pass --secret id=%s,src=FILE", mount->id,
                             mount->id);
    if (path)
        PB_TRY(pb_file_read(path, SECRET_LIMIT, &volume->content));
    else
        pb_buffer_printf(&volume->content, "%s", getenv(variable) ?: "");
    pb_secrets_guard(runner, &volume->content);
    if (mount->variable)
        pb_env_set(&runner->env, mount->variable, pb_buffer_text(&volume->content));
    return mount->target ? 0 : LEFT_OUT;
}

static int bind_agent(pb_runner *runner, const pb_mount *mount, pb_volume *volume,
                      pb_mount_resources *resources)
{
    const char *agent = pb_env_get(&runner->step->build->options->dockerfile.agents, mount->id);
    pb_runner_default_env(runner, "SSH_AUTH_SOCK", "%s", mount->target);
    if (!agent)
        return !mount->is_required
                   ? LEFT_OUT
                   : pb_fail("no ssh agent %s was given; pass --ssh %s", mount->id, mount->id);
    volume->host = pb_format("%s/agent-%zu", runner->sandbox.scratch.path, resources->relays.count);
    PB_PUSH(resources->relays, NULL);
    PB_TRY(pb_agent_relay_start(runner->sandbox.scratch.path, pb_path_name(volume->host), agent,
                                &resources->relays.items[resources->relays.count - 1]));
    if ((chown(volume->host, mount->uid, mount->gid) < 0 && !pb_ids_are_single()) ||
        chmod(volume->host, mount->mode) < 0)
        return pb_fail_errno("cannot prepare the socket for the ssh agent");
    return 0;
}

static bool lies_in_another(const pb_exec *exec, const pb_mount *mount)
{
    PB_EACH (other, exec->mounts)
        if (other != mount && other->target && pb_path_within(mount->target, other->target))
            return true;
    return false;
}

static int fill_volume(pb_runner *runner, const pb_mount *mount, pb_volume *volume,
                       pb_mount_resources *resources)
{
    volume->is_folder = mount->kind == PB_MOUNT_CACHE || mount->kind == PB_MOUNT_TMPFS;
    switch (mount->kind) {
    case PB_MOUNT_BIND:
        return bind_steps(mount, volume);
    case PB_MOUNT_CACHE:
        return bind_cache(&runner->step->build->store, mount, volume);
    case PB_MOUNT_TMPFS:
        volume->kind = PB_VOLUME_TMPFS;
        return 0;
    case PB_MOUNT_SECRET:
        volume->kind = PB_VOLUME_FILE;
        return mount_secret(runner, mount, volume);
    case PB_MOUNT_SSH:
        return bind_agent(runner, mount, volume, resources);
    case PB_MOUNT_SCRIPT:
        volume->kind = PB_VOLUME_FILE;
        pb_buffer_printf(&volume->content, "%s", mount->id);
    }
    return 0;
}

int pb_mounts_prepare(pb_runner *runner, const pb_exec *exec, pb_mount_resources *resources)
{
    PB_EACH (mount, exec->mounts) {
        PB_AUTO(pb_volumes) one = {0};
        PB_PUSH(one, (pb_volume){.inside = pb_copy(mount->target ?: ""),
                                 mount->is_read_only,
                                 .uid = mount->uid,
                                 mount->gid,
                                 mount->mode,
                                 mount->size});
        int result = fill_volume(runner, mount, one.items, resources);
        PB_TRY(result);
        if (result == LEFT_OUT)
            continue;
        one.items->takes_mode = mount->kind == PB_MOUNT_TMPFS && lies_in_another(exec, mount);
        PB_TRY(pb_sandbox_reserve(&runner->sandbox, one.items));
        pb_volumes_insert(&runner->volumes, one.items[--one.count]);
    }
    return lock_caches(&runner->step->build->store, exec, resources);
}

void pb_mount_resources_release(pb_mount_resources *resources)
{
    PB_EACH (lock, resources->locks)
        close(*lock);
    PB_EACH (relay, resources->relays)
        pb_agent_relay_free(*relay);
    free(resources->locks.items);
    free(resources->relays.items);
}
