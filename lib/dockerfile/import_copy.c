/* COPY, and what ADD shares with it. */
#include "dockerfile/import_copy.h"

static void pb_copying_release(pb_copying *job)
{
    pb_strings_release(&job->excluded);
}

static bool read_flags(pb_importing *self, pb_copying *job)
{
    PB_EACH (flag, self->at->flags) {
        const char *sign = strchrnul(*flag, '='), *name = TEXT("%.*s", (int)(sign - *flag), *flag);
        const char *value = *sign ? pb_importing_text(self, sign + 1) : "true";
        bool is_on = strcasecmp(value, "false") != 0;
        if (pb_equal(name, "chown"))
            job->owner = *value ? pb_importing_owner(self, value) : "";
        else if (pb_equal(name, "chmod"))
            job->mode = value;
        else if (pb_equal(name, "link"))
            job->links = is_on;
        else if (pb_equal(name, "exclude"))
            pb_strings_add(&job->excluded, value);
        else if (pb_equal(name, "from") && !job->is_add)
            job->from = *value ? value : NULL;
        else if (pb_equal(name, "parents") && !job->is_add)
            job->has_parents = is_on;
        else if (pb_equal(name, "checksum") && job->is_add)
            job->checksum = value;
        else if (pb_equal(name, "keep-git-dir") && job->is_add)
            job->keeps_git = is_on;
        else if (pb_equal(name, "unpack") && job->is_add)
            job->unpacks = is_on;
        else
            return pb_importing_note(self, true, "%s --%s is left out", self->at->keyword, *flag),
                   false;
    }
    if (job->from && (job->has_parents || job->excluded.count))
        return pb_importing_note(self, true, "COPY --from is left out, since it has --%s",
                                 job->has_parents ? "parents" : "exclude"),
               false;
    return true;
}

/* The last arguments of docker_copy. With --chmod, BuildKit ignores --link. */
static const char *destination(pb_importing *self, const pb_copying *job)
{
    return TEXT("%s %s %s %s", WORD(job->to), WORD(job->owner), WORD(job->mode),
                job->links && !*job->mode ? "link" : "''");
}

void pb_copying_place(pb_importing *self, const pb_copying *job, const char *from, const char *name)
{
    pb_import_step_run(self, job->step, "docker_copy %s %s %s", from, WORD(name),
                       destination(self, job));
}

/* COPY --parents copies the folder before any /./ in the source, and excludes what does not
 * match. */
static void copy_with_parents(pb_importing *self, const pb_copying *job, const char *source)
{
    const char *pivot = strstr(source, "/./"),
               *top = pivot ? TEXT("%.*s", (int)(pivot - source), source) : "";
    PB_AUTO(pb_strings) excluded = {0};
    pb_strings_add(&excluded, "*");
    pb_strings_addf(&excluded, "!%s", pb_importing_path(self, "/", pivot ?: source) + 1);
    pb_strings_extend(&excluded, (const char *const *)job->excluded.items);
    if (!pb_is_directory(pb_importing_host_path(self, top, NULL) ?: "") ||
        pb_equal(excluded.items[1], "!"))
        return pb_importing_note(self, true, "COPY --parents of %s is left out", source);
    const char *from = pb_importing_local(self, job->step, top, job->to, &excluded);
    if (from)
        pb_copying_place(self, job, from, ".");
}

static void copy_local(pb_importing *self, const pb_copying *job, const char *source)
{
    PB_AUTO(pb_strings) matches = pb_importing_matches(self, source);
    PB_EACH (name, matches) {
        const char *path = pb_importing_host_path(self, *name, NULL);
        bool is_folder = pb_is_directory(path);
        const char *to = is_folder || !pb_ends_with(job->to, "/")
                             ? job->to
                             : TEXT("%s%s", job->to, pb_path_name(*name));
        const char *from = pb_importing_local(self, job->step, *name, to, &job->excluded);
        if (from && !(job->is_add && !is_folder && pb_importing_add_archive(self, job, path, from)))
            pb_copying_place(self, job, from, pb_path_name(*name));
    }
}

static void copy_heredoc(pb_importing *self, const pb_copying *job, const pb_heredoc *heredoc)
{
    pb_value body = pb_importing_expand_heredoc(self, heredoc);
    const char *path = TEXT(PB_SOURCES "/%s", pb_importing_part(self));
    pb_import_step_run(self, job->step, "printf %%s %s >%s", pb_importing_word(self, body), path);
    pb_json_set_text(self->chain->scripts,
                     *pb_path_name(job->to) ? pb_path_name(job->to) : heredoc->name, body.text);
    pb_copying_place(self, job, path, pb_path_name(heredoc->name));
}

static void copy_source(pb_importing *self, const pb_copying *job, const char *word)
{
    const pb_heredoc *heredoc = pb_dockerfile_heredoc(self->at, word);
    if (heredoc)
        return copy_heredoc(self, job, heredoc);
    pb_value source = pb_importing_expand(self, word);
    if (job->is_add && pb_importing_add_remote(self, job, source))
        return;
    if (job->has_parents)
        return copy_with_parents(self, job, pb_importing_decide(self, source));
    if (!job->from)
        return copy_local(self, job, pb_importing_decide(self, source));
    const char *folder =
        pb_importing_take(self, job->step, job->from, pb_importing_decide(self, source));
    if (folder)
        pb_import_step_run(self, job->step, "docker_copy_all %s %s", folder,
                           destination(self, job));
    self->chain->cannot_pin_now = true;
}

void pb_importing_copy(pb_importing *self)
{
    pb_import_chain *chain = self->chain;
    const pb_strings *words = &self->at->words;
    if (words->count < 2)
        return (void)pb_fail("%s takes files and a place", self->at->keyword),
               pb_importing_stop(self);
    PB_AUTO(pb_copying) job = {pb_import_step_new(self), .owner = "", .mode = "", .unpacks = -1};
    job.is_add = pb_equal(self->at->keyword, "ADD");
    if (!pb_importing_has_shell(self) || !read_flags(self, &job))
        return;
    const char *place = pb_importing_text(self, words->items[words->count - 1]);
    const char *to = pb_importing_path(self, chain->workdir, place);
    bool is_folder = pb_equal(pb_path_name(place), ".") || !*pb_path_name(place);
    job.to = TEXT("%s%s%s", chain->root, to, is_folder && to[1] ? "/" : "");
    for (size_t i = 0; i + 1 < words->count; i++)
        copy_source(self, &job, words->items[i]);
    job.step->names_tmp |= pb_path_within(job.to, "/tmp");
    PB_AUTO(pb_strings) system = pb_split("/etc /usr /var /bin /sbin /lib /root", " ");
    PB_EACH (folder, system)
        chain->cannot_pin_now |= pb_path_within(to, *folder) && !pb_path_within(to, "/usr/src");
    pb_importing_settle_clone(self);
    if (json_object_get(job.step->keys, "run"))
        PB_PUSH(chain->steps, job.step);
}
