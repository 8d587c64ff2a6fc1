/* What an instruction puts into its step. */
#include "dockerfile/importing.h"

pb_import_step *pb_import_step_new(pb_importing *self)
{
    pb_import_step *step = PB_POOL_NEW(self->pool, pb_import_step);
    *step = (pb_import_step){self->at->at.line, pb_importing_own(self, json_object()),
                             .after = pb_importing_own(self, json_array())};
    return step;
}

void pb_import_step_add(pb_import_step *step, const char *key, const char *text)
{
    json_array_append_new(pb_json_member(step->keys, key, json_array()), json_string_nocheck(text));
}

void pb_import_step_run(pb_importing *self, pb_import_step *step, const char *format, ...)
{
    PB_FORMAT_ARGUMENTS(command, format);
    /* Each function takes a missing argument as an empty one. */
    while (pb_after(command, "docker_") && pb_ends_with(command, " ''") &&
           !pb_ends_with(command, "\\'' ''"))
        command[strlen(command) - strlen(" ''")] = '\0';
    pb_importing_count_bytes(self, strlen(command));
    pb_import_step_add(step, "run", command);
}

void pb_import_step_join(pb_importing *self, pb_import_step *step, size_t first)
{
    step->joins_previous |= first < self->chain->steps.count;
    while (++first < self->chain->steps.count)
        self->chain->steps.items[first]->joins_previous = true;
}

const char *pb_importing_part(pb_importing *self)
{
    pb_import_chain *chain = self->chain;
    chain->part = chain->part_line == self->at->at.line ? chain->part + 1 : 1;
    chain->part_line = self->at->at.line;
    return TEXT("line%d-%d", chain->part_line, chain->part);
}

const char *pb_import_step_source(pb_importing *self, pb_import_step *step, json_t *source)
{
    const char *part = pb_importing_part(self);
    pb_json_set_text(source, "to", part);
    json_array_append_new(pb_json_member(step->keys, "source", json_array()), source);
    return TEXT(PB_SOURCES "/%s", part);
}

const char *pb_importing_owner(pb_importing *self, const char *owner)
{
    const char *colon = strchrnul(owner, ':'), *group = colon + (*colon != '\0');
    const char *user = TEXT("%.*s", (int)(colon - owner), owner);
    user = pb_equal(user, "root") ? "0" : user;
    /* Without a group, a number is its own group, and chown gives a name its login group. */
    return TEXT("%s:%s", user,
                pb_equal(group, "root")               ? "0"
                : *group || !pb_only(user, PB_DIGITS) ? group
                                                      : user);
}

bool pb_importing_is_root(const pb_importing *self)
{
    const char *user = self->chain->user;
    return !user || !*user || pb_is_among(user, "root 0 root:root root:0 0:root 0:0");
}

bool pb_importing_has_shell(pb_importing *self)
{
    bool has_shell = !pb_equal(self->chains.items[0]->stage->base.text, "scratch");
    if (!has_shell)
        pb_importing_note(self, true,
                          "%s is left out, since a component needs a shell and scratch has none; "
                          "list the files under `files`",
                          self->at->keyword);
    return has_shell;
}
