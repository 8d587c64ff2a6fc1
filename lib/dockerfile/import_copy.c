/* COPY, and what ADD shares with it. */
#include "dockerfile/import_copy.h"

static void pb_copying_release(pb_copying *copy)
{
    pb_strings_release(&copy->excluded);
}

static bool read_flags(pb_importing *self, pb_copying *copy)
{
    PB_EACH (flag, self->at->flags) {
        const char *sign = strchrnul(*flag, '='), *name = TEXT("%.*s", (int)(sign - *flag), *flag);
        const char *value = *sign ? pb_importing_text(self, sign + 1) : "true";
        bool is_on = strcasecmp(value, "false") != 0;
        if (pb_equal(name, "chown"))
            copy->owner = *value ? pb_importing_owner(self, value) : "";
        else if (pb_equal(name, "chmod"))
            copy->mode = value;
        else if (pb_equal(name, "link"))
            copy->links = is_on;
        else if (pb_equal(name, "exclude"))
            pb_strings_add(&copy->excluded, value);
        else if (pb_equal(name, "from") && !copy->is_add)
            copy->from = *value ? value : NULL;
        else if (pb_equal(name, "parents") && !copy->is_add)
            copy->has_parents = is_on;
        else if (pb_equal(name, "checksum") && copy->is_add)
            copy->checksum = value;
        else if (pb_equal(name, "keep-git-dir") && copy->is_add)
            copy->keeps_git = is_on;
        else if (pb_equal(name, "unpack") && copy->is_add)
            copy->unpacks = is_on;
        else
            return pb_importing_note(self, true, "%s --%s is left out", self->at->keyword, *flag),
                   false;
    }
    if (copy->from && (copy->has_parents || copy->excluded.count))
        return pb_importing_note(self, true, "COPY --from is left out, since it has --%s",
                                 copy->has_parents ? "parents" : "exclude"),
               false;
    return true;
}

/* The last arguments of docker_copy. With --chmod, BuildKit ignores --link. */
static const char *destination(pb_importing *self, const pb_copying *copy)
{
    return TEXT("%s %s %s %s", WORD(copy->to), WORD(copy->owner), WORD(copy->mode),
                copy->links && !*copy->mode ? "link" : "''");
}

void pb_copying_place(pb_importing *self, const pb_copying *copy, const char *from,
                      const char *name)
{
    pb_import_step_run(self, copy->step, "docker_copy %s %s %s", from, WORD(name),
                       destination(self, copy));
}

/* COPY --parents copies the folder before any /./ in the source, and excludes what does not
 * match. */
static void copy_with_parents(pb_importing *self, const pb_copying *copy, const char *source)
{
    const char *pivot = strstr(source, "/./"),
               *top = pivot ? TEXT("%.*s", (int)(pivot - source), source) : "";
    PB_AUTO(pb_strings) excluded = {0};
    pb_strings_add(&excluded, "*");
    pb_strings_addf(&excluded, "!%s", pb_importing_path(self, "/", pivot ?: source) + 1);
    pb_strings_extend(&excluded, (const char *const *)copy->excluded.items);
    if (!pb_is_directory(pb_importing_host_path(self, top, NULL) ?: "") ||
        pb_equal(excluded.items[1], "!"))
        return pb_importing_note(self, true, "COPY --parents of %s is left out", source);
    const char *from = pb_importing_local(self, copy->step, top, copy->to, &excluded);
    if (from)
        pb_copying_place(self, copy, from, ".");
}

static void copy_local(pb_importing *self, const pb_copying *copy, const char *source)
{
    PB_AUTO(pb_strings) matches = pb_importing_matches(self, source);
    PB_EACH (name, matches) {
        const char *path = pb_importing_host_path(self, *name, NULL);
        bool is_folder = pb_is_directory(path);
        const char *to = is_folder || !pb_ends_with(copy->to, "/")
                             ? copy->to
                             : TEXT("%s%s", copy->to, pb_path_name(*name));
        const char *from = pb_importing_local(self, copy->step, *name, to, &copy->excluded);
        if (from &&
            !(copy->is_add && !is_folder && pb_importing_add_archive(self, copy, path, from)))
            pb_copying_place(self, copy, from, pb_path_name(*name));
    }
}

static void copy_heredoc(pb_importing *self, const pb_copying *copy, const pb_heredoc *heredoc)
{
    pb_value body = pb_importing_expand_heredoc(self, heredoc);
    const char *path = TEXT(PB_SOURCES "/%s", pb_importing_part(self));
    pb_import_step_run(self, copy->step, "printf %%s %s >%s", pb_importing_word(self, body), path);
    pb_json_set_text(self->chain->scripts,
                     *pb_path_name(copy->to) ? pb_path_name(copy->to) : heredoc->name, body.text);
    pb_copying_place(self, copy, path, pb_path_name(heredoc->name));
}

static void copy_source(pb_importing *self, const pb_copying *copy, const char *word)
{
    const pb_heredoc *heredoc = pb_dockerfile_heredoc(self->at, word);
    if (heredoc)
        return copy_heredoc(self, copy, heredoc);
    pb_value source = pb_importing_expand(self, word);
    if (copy->is_add && pb_importing_add_remote(self, copy, source))
        return;
    if (copy->has_parents)
        return copy_with_parents(self, copy, pb_importing_freeze(self, source));
    if (!copy->from)
        return copy_local(self, copy, pb_importing_freeze(self, source));
    const char *folder = pb_importing_take_from_stage(self, copy->step, copy->from,
                                                      pb_importing_freeze(self, source));
    if (folder)
        pb_import_step_run(self, copy->step, "docker_copy_all %s %s", folder,
                           destination(self, copy));
    self->chain->cannot_pin_now = true;
}

void pb_importing_copy(pb_importing *self)
{
    pb_import_chain *chain = self->chain;
    const pb_strings *words = &self->at->words;
    if (words->count < 2)
        return (void)pb_fail("%s takes files and a place", self->at->keyword),
               pb_importing_stop(self);
    PB_AUTO(pb_copying) copy = {pb_import_step_new(self), .owner = "", .mode = "", .unpacks = -1};
    copy.is_add = pb_equal(self->at->keyword, "ADD");
    if (!pb_importing_has_shell(self) || !read_flags(self, &copy))
        return;
    const char *place = pb_importing_text(self, words->items[words->count - 1]);
    const char *to = pb_importing_path(self, chain->workdir, place);
    bool is_folder = pb_equal(pb_path_name(place), ".") || !*pb_path_name(place);
    copy.to = TEXT("%s%s%s", chain->root, to, is_folder && to[1] ? "/" : "");
    for (size_t i = 0; i + 1 < words->count; i++)
        copy_source(self, &copy, words->items[i]);
    copy.step->names_tmp |= pb_path_within(copy.to, "/tmp");
    PB_AUTO(pb_strings) system = pb_split("/etc /usr /var /bin /sbin /lib /root", " ");
    PB_EACH (folder, system)
        chain->cannot_pin_now |= pb_path_within(to, *folder) && !pb_path_within(to, "/usr/src");
    pb_importing_end_clone(self);
    if (json_object_get(copy.step->keys, "run"))
        PB_PUSH(chain->steps, copy.step);
}
