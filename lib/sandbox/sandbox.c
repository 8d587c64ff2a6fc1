#include "sandbox/sandbox.h"

#include "sandbox/isolation.h"
#include "sandbox/requirements.h"
#include "sandbox/stack.h"
#include "sandbox/tmp.h"

static int make_folders(const char *dir, const char *names)
{
    PB_AUTO(pb_strings) list = pb_split(names, " ");
    PB_EACH (name, list) {
        PB_AUTO_FREE char *path = pb_path_join(dir, *name);
        PB_TRY(pb_make_directories(path));
    }
    return 0;
}

static int add_link(const pb_sandbox *self, const char *name, const char *target)
{
    PB_AUTO_FREE char *link = pb_path_join(self->scratch.path, name);
    return symlink(target, link) < 0 ? pb_fail_errno("cannot make %s", link) : 0;
}

/* Mount options must fit one page, so each layer gets a name of up to three digits. */
static int add_layer(pb_sandbox *self, const char *layer)
{
    PB_AUTO_FREE char *name = pb_format("%zu", self->stack.count);
    pb_strings_add(&self->stack, layer);
    return add_link(self, name, layer);
}

static int open_root(pb_sandbox *self, const char *work_dir, const pb_strings *stack)
{
    PB_TRY(pb_sandbox_require(work_dir));
    self->is_chroot = pb_isolation_is_chroot(work_dir);
    if (stack->count > PB_LAYER_LIMIT)
        return pb_fail("this step runs on %zu layers, and the kernel's limit is %d", stack->count,
                       PB_LAYER_LIMIT);
    PB_TRY(pb_scratch_make(&self->scratch, work_dir));
    const char *dir = self->scratch.path;
    self->upper = pb_path_join(dir, "upper");
    self->injected = pb_path_join(dir, "injected");
    self->own = pb_path_join(dir, "own");
    PB_TRY(make_folders(dir, "upper work bottom root own injected/proc injected/sys injected/dev"));
    PB_EACH (layer, *stack)
        PB_TRY(add_layer(self, *layer));
    return 0;
}

int pb_sandbox_open(pb_sandbox *self, const char *work_dir, const pb_strings *stack)
{
    PB_TRY(open_root(self, work_dir, stack));
    PB_TRY(make_folders(self->scratch.path, "injected/tmp injected" PB_INSIDE));
    return pb_tmp_open(self);
}

int pb_sandbox_open_plain(pb_sandbox *self, const char *work_dir, const pb_strings *stack)
{
    self->is_plain = true;
    return open_root(self, work_dir, stack);
}

int pb_sandbox_reserve(const pb_sandbox *self, pb_volume *volume)
{
    PB_AUTO_FREE char *resolved = NULL;
    PB_AUTO_FREE char *existing = pb_stack_find(&self->stack, volume->inside, &resolved);
    if (!resolved || !*resolved)
        return pb_fail("nothing can be mounted at %s, which is the root", volume->inside);
    free(volume->inside);
    volume->inside = pb_format("/%s", resolved);
    PB_AUTO_FREE char *point = pb_path_join(self->injected, resolved);
    volume->takes_mode |= existing && volume->kind == PB_VOLUME_TMPFS;
    if (existing)
        return 0;
    return volume->is_folder ? pb_make_directories(point)
                             : pb_file_put(self->injected, resolved, "");
}

int pb_sandbox_open_host(pb_sandbox *self, const char *work_dir)
{
    PB_TRY(pb_scratch_make(&self->scratch, work_dir));
    self->on_host = true;
    pb_strings_add(&self->stack, "/");
    self->own = pb_path_join(self->scratch.path, "own");
    return pb_make_directories(self->own);
}

void pb_sandbox_release(pb_sandbox *self)
{
    PB_EACH (share, self->shares) {
        free(share->name);
        free(share->host_path);
    }
    free(self->shares.items);
    pb_strings_release(&self->devices);
    pb_scratch_release(&self->scratch);
    if (self->start_lock > 0)
        close(self->start_lock);
    pb_strings_release(&self->stack);
    pb_strings_release(&self->tmp);
    free(self->upper);
    free(self->injected);
    free(self->own);
    *self = (pb_sandbox){0};
}

int pb_sandbox_move_changes(pb_sandbox *self, const char *dir)
{
    PB_TRY(pb_make_directories(dir));
    for (const char *const *name = PB_ARGV("upper", "over"); *name; name++) {
        PB_AUTO_FREE char *from = pb_path_join(self->scratch.path, *name);
        PB_AUTO_FREE char *to = pb_path_join(dir, *name);
        if (rename(from, to) < 0 && errno != ENOENT)
            return pb_fail_errno("cannot move %s", from);
    }
    return pb_tmp_move(self, dir);
}

int pb_sandbox_start_from(pb_sandbox *self, const char *dir)
{
    PB_AUTO_FREE char *upper = pb_path_join(dir, "upper");
    PB_TRY(pb_tree_remove(self->upper));
    PB_TRY(pb_make_directories(self->upper));
    PB_TRY(add_layer(self, upper));
    PB_TRY(pb_tmp_start_from(self, dir));
    return add_link(self, "start", dir);
}

pb_share *pb_sandbox_find_share(const pb_sandbox *self, const char *path)
{
    PB_EACH (share, self->shares)
        if (pb_path_within(path, share->name))
            return share;
    return NULL;
}

int pb_sandbox_share(pb_sandbox *self, const pb_share *share)
{
    pb_share *known = pb_sandbox_find_share(self, share->name);
    if (known) {
        known->mode = share->mode;
        return 0;
    }
    PB_PUSH(self->shares, (pb_share){pb_copy(share->name), pb_copy(share->host_path), share->mode});
    return 0;
}

char *pb_sandbox_inside(const pb_sandbox *self, const char *name)
{
    const pb_share *share = self->on_host ? pb_sandbox_find_share(self, name) : NULL;
    return share ? pb_format("%s%s", share->host_path, name + strlen(share->name))
                 : pb_path_join(self->on_host ? self->own : PB_INSIDE, name);
}
