/* A bare repository for each URL. */
#include "source/git_internal.h"

#include "core/progress.h"
#include "core/tree.h"
#include "source/url.h"

#include <pthread.h>

#define EARLIER "earlier-"

static void start_library(void)
{
    git_libgit2_init();
    /* Inside our user namespace, other people's repositories have no known owner. */
    git_libgit2_opts(GIT_OPT_SET_OWNER_VALIDATION, 0);
    /* Sparse and partial clones have these, which do not change how their objects are read. */
    git_libgit2_opts(GIT_OPT_SET_EXTENSIONS, PB_ARGV("worktreeconfig", "partialclone"), (size_t)2);
}

char *pb_git_user_setting(const char *name)
{
    PB_OWNED(git_config) *config = NULL;
    git_buf value = {0};
    bool is_set = git_config_open_default(&config) == 0 &&
                  git_config_get_string_buf(&value, config, name) == 0;
    char *text = is_set ? pb_copy(value.ptr) : NULL;
    git_buf_dispose(&value);
    return text;
}

static char *mirror_path(const pb_git_source *source)
{
    PB_AUTO_FREE char *url = pb_url_redact(source->url);
    pb_digest name = pb_digest_of_text(url);
    return pb_path_join(source->mirrors_dir, pb_digest_hex(&name));
}

/* The mirror may hold commits that upstream has lost, so its objects are only moved aside. */
int pb_mirror_restart(pb_mirror *self)
{
    PB_AUTO_FREE char *path = mirror_path(self->source);
    git_remote_free(PB_STEAL(self->remote));
    git_repository_free(PB_STEAL(self->repository));
    PB_AUTO_FREE char *objects = pb_path_join(path, "objects");
    PB_AUTO_FREE char *aside = pb_path_join(path, EARLIER "XXXXXX");
    self->is_new = true;
    if (pb_is_directory(objects) && (!mkdtemp(aside) || rename(objects, aside) < 0))
        return pb_fail_errno("cannot move %s", objects);
    PB_AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    PB_AUTO(pb_strings) names = {0};
    if (fd >= 0)
        PB_TRY(pb_directory_list(fd, path, &names));
    PB_EACH (name, names)
        if (!pb_after(*name, EARLIER) && !pb_equal(*name, "shallow"))
            PB_TRY(pb_tree_remove_at(fd, *name));
    return git_repository_init(&self->repository, path, true) < 0 ? pb_git_failure(path) : 0;
}

/* We fetch only packs. These come last, which a plain alternate does not. */
static void add_packs(git_odb *database, const char *objects)
{
    git_odb_backend *packs;
    if (git_odb_backend_pack(&packs, objects) == 0)
        git_odb_add_alternate(database, packs, 0);
}

static void add_earlier_objects(const pb_mirror *self, const char *path)
{
    PB_AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    PB_AUTO(pb_strings) names = {0};
    PB_OWNED(git_odb) *database = NULL;
    if (pb_directory_list(fd, path, &names) == 0 &&
        git_repository_odb(&database, self->repository) == 0)
        PB_EACH (name, names) {
            PB_AUTO_FREE char *objects = pb_path_join(path, *name);
            if (pb_after(*name, EARLIER))
                add_packs(database, objects);
        }
}

int pb_mirror_open(pb_mirror *self)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    PB_AUTO_FREE char *path = mirror_path(self->source);
    PB_AUTO_FREE char *lock = pb_format("%s.lock", path);
    PB_TRY(self->lock = pb_file_lock(lock));
    if (git_repository_open_bare(&self->repository, path) < 0)
        PB_TRY(pb_mirror_restart(self));
    utimensat(AT_FDCWD, path, NULL, 0); /* tells `cache gc` that it is in use */
    add_earlier_objects(self, path);
    return 0;
}

void pb_mirror_release(pb_mirror *self)
{
    git_remote_cleanup(&self->remote);
    git_repository_cleanup(&self->repository);
    git_repository_cleanup(&self->local);
    pb_close_descriptor(&self->lock);
}
