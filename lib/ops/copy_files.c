/* Finds, fetches and unpacks what a copy's sources name. */
#include "ops/copy.h"

#include "core/progress.h"
#include "source/unpack.h"

static int new_folder(const pb_step *step, pb_copy_files *files, char **dir)
{
    PB_AUTO(pb_scratch) own = {0};
    if (!files->scratch.path)
        PB_TRY(pb_scratch_make(&files->scratch, step->build->store.work.path));
    PB_TRY(pb_scratch_make(&own, files->scratch.path));
    *dir = PB_STEAL(own.path);
    return 0;
}

static void add_file(pb_copy_files *files, const char *name, const char *host, mode_t mode)
{
    pb_selected_file file = {pb_copy(""), pb_copy(host)};
    lstat(host, &file.status);
    file.status = (struct stat){.st_mode = S_IFREG | mode, .st_size = file.status.st_size};
    clock_gettime(CLOCK_REALTIME, &file.status.st_mtim);
    pb_match match = {pb_copy(name)};
    PB_PUSH(match.files, file);
    PB_PUSH(files->matches, match);
}

/* Host files get a fraction of a second, so that times.h treats their times as clock times. */
static int select_on_host(const pb_view *view, const pb_request *request, pb_matches *matches)
{
    size_t first = matches->count;
    PB_TRY(pb_select(view, request, matches));
    for (size_t i = first; i < matches->count; i++)
        PB_EACH (file, matches->items[i].files)
            file->status.st_mtim.tv_nsec |= 1;
    return 0;
}

static int add_source(const pb_step *step, const pb_copy_source *source, const pb_view *view,
                      const pb_docker_patterns *excluded, pb_copy_files *files)
{
    const pb_copy_op *copy = step->detail;
    pb_request request = {source->path, excluded, copy->keeps_parents, copy->is_mounted};
    if (source->kind == PB_COPY_PATH)
        return (copy->folder ? select_on_host : pb_select)(view, &request, &files->matches);
    if (source->kind == PB_COPY_DOWNLOAD) {
        PB_AUTO_FREE char *blob = pb_store_blob_path(&step->build->store, &source->digest);
        add_file(files, source->path, blob, 0600);
        return 0;
    }
    PB_AUTO_FREE char *dir = NULL;
    PB_TRY(new_folder(step, files, &dir));
    if (source->kind == PB_COPY_TEXT) {
        PB_AUTO_FREE char *path = pb_path_join(dir, "text");
        PB_TRY(pb_file_write(path, source->text, strlen(source->text)));
        add_file(files, source->path, path, 0644);
        return 0;
    }
    /* A pin may have tags only for the project's version, and then the checkout gets no .git. */
    pb_pinned_source pinned = *source->git;
    pinned.pin = pinned.source->keep_git ? pinned.pin : NULL;
    PB_TRY(pb_source_check_out(step->build, PB_DOWNLOADS, &pinned, dir, NULL));
    request.is_literal = true;
    return select_on_host(&(pb_view){{(char *[]){dir, NULL}, 1}, .is_context = true}, &request,
                          &files->matches);
}

/* Replaces the match with its content, if it is an archive. */
static int unpack(const pb_step *step, pb_copy_files *files, size_t index)
{
    const pb_selected_file *file = files->matches.items[index].files.items;
    if (!S_ISREG(file->status.st_mode) || !pb_is_tar(file->host))
        return 0;
    PB_AUTO_FREE char *dir = NULL;
    PB_AUTO(pb_matches) content = {0};
    PB_TRY(new_folder(step, files, &dir));
    if (pb_unpack_tar(file->host, dir) < 0)
        return pb_context("%s", files->matches.items[index].name);
    PB_TRY(pb_select(&(pb_view){{(char *[]){dir, NULL}, 1}}, &(pb_request){"/"}, &content));
    pb_match packed = files->matches.items[index];
    files->matches.items[index] = content.items[0];
    content.items[0] = packed;
    files->are_archives.items[index] = true;
    return 0;
}

int pb_copy_files_gather(const pb_step *step, bool only_paths, pb_copy_files *files)
{
    const pb_copy_op *copy = step->detail;
    PB_OWNED(pb_docker_patterns) *ignored = NULL;
    PB_OWNED(pb_docker_patterns) *excluded = NULL;
    PB_AUTO(pb_view) view = {.is_context = copy->folder};
    if (copy->folder) {
        PB_TRY(pb_docker_patterns_compile(&copy->folder->ignored, &ignored));
        view.ignored = ignored;
        pb_strings_add(&view.stack, copy->folder->dir);
        pb_view_hide(&view, &step->build->own_files);
    }
    PB_TRY(pb_steps_unpack(&copy->from, &view.stack));
    PB_TRY(pb_docker_patterns_compile(&copy->excluded, &excluded));
    PB_EACH (source, copy->sources) {
        if (only_paths && source->kind != PB_COPY_PATH)
            continue;
        PB_TRY(add_source(step, source, &view, excluded, files));
        while (files->are_archives.count < files->matches.count) {
            const pb_match *match = &files->matches.items[files->are_archives.count];
            if (!only_paths && *match->name && !copy->keeps_parents &&
                pb_docker_patterns_match(excluded, match->name))
                pb_say("%s: warning: %s is copied, since --exclude only looks inside the folders "
                       "that are copied",
                       step->name, match->name);
            PB_PUSH(files->are_archives, false);
            if (source->unpacks && !only_paths)
                PB_TRY(unpack(step, files, files->are_archives.count - 1));
        }
    }
    return 0;
}

/* For a folder that a source names, only its contents count. */
static int walk_matches(const void *source, pb_visitor *visit, void *context)
{
    const pb_matches *matches = source;
    PB_EACH (match, *matches)
        PB_EACH (file, match->files) {
            PB_AUTO_FREE char *path =
                pb_format("%td/%s/%s", match - matches->items, match->name, file->path);
            if (*file->path || !S_ISDIR(file->status.st_mode))
                PB_TRY(visit(&(pb_entry){AT_FDCWD, file->host, path, file->status}, context));
        }
    return 0;
}

static pb_digest digest_of_times(const pb_matches *matches)
{
    PB_AUTO(pb_hasher) all = {0};
    PB_EACH (match, *matches)
        PB_EACH (file, match->files)
            if (!S_ISDIR(file->status.st_mode))
                pb_hasher_printf(&all, "%jd.%ld", (intmax_t)file->status.st_mtime,
                                 file->status.st_mtim.tv_nsec);
    return pb_hasher_finish(&all);
}

int pb_copy_files_digest(const pb_step *step, pb_digest *digest, pb_digest *times)
{
    PB_AUTO(pb_copy_files) files = {0};
    pb_digest content;
    PB_TRY(pb_copy_files_gather(step, true, &files));
    PB_TRY(pb_files_digest(&(pb_file_walk){walk_matches, &files.matches, "", true},
                           step->build->store.memos, &content));
    bool top_counts = ((const pb_copy_op *)step->detail)->is_mounted;
    PB_AUTO_FREE char *text =
        pb_format("%zu %o %s", files.matches.count,
                  top_counts ? files.matches.items->files.items->status.st_mode : 0, content.text);
    *digest = pb_digest_of_text(text);
    if (times)
        *times = digest_of_times(&files.matches);
    return 0;
}

void pb_copy_files_release(pb_copy_files *files)
{
    pb_matches_release(&files->matches);
    free(files->are_archives.items);
    pb_scratch_release(&files->scratch);
}

int pb_copy_fetch(pb_step *step)
{
    PB_EACH (source, ((pb_copy_op *)step->detail)->sources)
        if (source->kind == PB_COPY_DOWNLOAD)
            PB_TRY(pb_build_download(step->build, NULL, source->text, &source->digest));
        else if (source->kind == PB_COPY_GIT)
            PB_TRY(pb_source_check_out(step->build, PB_DOWNLOADS, source->git, NULL, NULL));
    return 0;
}
