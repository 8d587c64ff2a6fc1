/* The table of stages, and the files that one hands to another. */
#include "dockerfile/importing.h"

#include "oci/origin.h"

enum { STAGE_LIMIT = 256 };

static void define_platform(pb_importing *self)
{
    const char *const platform[][2] = {{"ARCH", PB_HOST_PLATFORM->cpu},
                                       {"OS", "linux"},
                                       {"OSVERSION", ""},
                                       {"VARIANT", ""},
                                       {"PLATFORM", PB_HOST_PLATFORM->name}};
    for (size_t i = 0; i < 2 * PB_COUNT(platform); i++) {
        const char *name = TEXT("%s%s", i % 2 ? "BUILD" : "TARGET", platform[i / 2][0]);
        const char *value = pb_env_get(&self->options->sets, name) ?: platform[i / 2][1];
        pb_variable_define(&self->global_args, (pb_variable){name, pb_value_of(self, value)});
    }
    const char *target = "default";
    PB_EACH (one, self->file.instructions)
        if (pb_equal(one->keyword, "FROM"))
            target = one->words.count == 3 ? one->words.items[2] : "default";
    target = self->options->dockerfile.target ?: target;
    pb_variable_define(&self->global_args, (pb_variable){"TARGETSTAGE", pb_value_of(self, target)});
}

/* Returns the last stage of that name before `limit`. */
static const pb_import_stage *find_stage(const pb_importing *self, const char *name,
                                         const pb_import_stage *limit)
{
    while (limit-- > self->stages.items)
        if (limit->name && strcasecmp(limit->name, name) == 0)
            return limit;
    return NULL;
}

static int add_stage(pb_importing *self)
{
    const pb_strings *words = &self->at->words;
    if (words->count != 1 && (words->count != 3 || strcasecmp(words->items[1], "as") != 0))
        return pb_fail("write FROM IMAGE, or FROM IMAGE AS NAME");
    if (self->stages.count == STAGE_LIMIT)
        return pb_fail("the file is past the limit of %d stages", STAGE_LIMIT);
    PB_PUSH(self->stages,
            (pb_import_stage){self->at, self->at + 1, words->count == 3 ? words->items[2] : NULL});
    return 0;
}

static void find_bases(pb_importing *self)
{
    PB_EACH (stage, self->stages) {
        self->at = stage->from;
        stage->base = pb_importing_expand_with(self, &self->global_args, *self->at->words.items);
        stage->parent = find_stage(self, stage->base.text, stage);
        if (stage->parent || pb_equal(stage->base.text, "scratch"))
            pb_importing_freeze(self, stage->base);
        if (stage->parent)
            stage->base = stage->parent->base;
    }
}

void pb_importing_stages(pb_importing *self)
{
    define_platform(self);
    PB_EACH (one, self->file.instructions) {
        self->at = one;
        int status = 0;
        if (pb_equal(one->keyword, "FROM"))
            status = add_stage(self);
        else if (self->stages.count)
            self->stages.items[self->stages.count - 1].end++;
        else if (pb_equal(one->keyword, "ARG"))
            pb_importing_args(self, &self->global_args);
        else
            status = pb_fail("only ARG comes before FROM");
        if (status < 0)
            return pb_importing_stop(self);
    }
    if (!self->stages.count)
        return (void)pb_fail("the file has no FROM"), pb_importing_stop(self);
    PB_EACH (given, self->options->sets)
        if (strcasestr(*given, "_proxy="))
            pb_importing_note_at(self, self->stages.items->from->at.line,
                                 "a proxy is not taken from --build-arg unless an ARG declares it; "
                                 "commands get the host's");
    find_bases(self);
    const char *target = self->options->dockerfile.target;
    const pb_import_stage *end = self->stages.items + self->stages.count;
    const pb_import_stage *last = target ? find_stage(self, target, end) : end - 1;
    if (!last)
        return (void)pb_fail("no stage is named %s; give --target a name that follows AS", target),
               pb_importing_stop(self);
    for (const pb_import_stage *stage = last; stage; stage = stage->parent) {
        self->stages.items[stage - self->stages.items].ships = true;
        self->at = stage->from;
    }
    if (!*last->base.text)
        return (void)pb_fail("the base's name is empty; give its ARG a value with --build-arg"),
               pb_importing_stop(self);
    pb_json_set_text(self->recipe, "base",
                     TEXT("%s%s", pb_importing_transport(last->base.text),
                          pb_importing_plain(self, last->base)));
    pb_importing_chain(self, last, NULL);
}

/* Returns the stage to copy from, or NULL with a note if a recipe cannot build it. */
static const pb_import_stage *find_source(pb_importing *self, const char *name)
{
    const pb_import_stage *current = self->chain->current, *image = self->chains.items[0]->stage;
    const pb_import_stage *stage = find_stage(self, name, current);
    if (pb_only(name, PB_DIGITS) &&
        strtoul(name, NULL, 10) < (size_t)(current - self->stages.items))
        stage = &self->stages.items[strtoul(name, NULL, 10)];
    if (!stage)
        return pb_importing_note(
                   self, true,
                   "%s is no earlier stage, and a recipe takes files from no other image", name),
               NULL;
    bool is_scratch = pb_equal(stage->base.text, "scratch");
    if (!is_scratch && !pb_equal(stage->base.template, image->base.template)) {
        pb_importing_freeze(self, stage->base);
        pb_importing_freeze(self, image->base);
    }
    if (!is_scratch && !pb_equal(stage->base.text, image->base.text))
        return pb_importing_note(self, true,
                                 "the stage %s is built on %s, and a recipe has only one base",
                                 name, stage->base.text),
               NULL;
    return stage;
}

/* Only the component that wrote files to /tmp can export them, so copying from /tmp takes a
 * separate chain. */
static pb_import_chain *chain_of(pb_importing *self, const pb_import_stage *stage, bool from_tmp)
{
    const char *name =
        TEXT("stage%zu%s", (size_t)(stage - self->stages.items), from_tmp ? "-tmp" : "");
    if (stage->name && pb_only(stage->name, PB_ALNUM "._-"))
        name = TEXT("%s-%.30s", name, stage->name);
    PB_EACH (chain, self->chains)
        if (pb_equal((*chain)->name, name))
            return *chain;
    return pb_importing_chain(self, stage, name);
}

/* A shell negates a class with !, where Go has ^. */
static const char *shell_pattern(pb_importing *self, const char *pattern)
{
    PB_AUTO(pb_buffer) text = {0};
    for (const char *at = pattern; *at; at++) {
        bool opens = at > pattern && at[-1] == '[' && (at == pattern + 1 || at[-2] != '\\');
        pb_buffer_printf(&text, "%s", opens && *at == '!' ? "\\" : "");
        pb_buffer_add(&text, opens && *at == '^' ? "!" : at, 1);
    }
    return WORD(pb_buffer_text(&text));
}

const char *pb_importing_take_from_stage(pb_importing *self, pb_import_step *step, const char *from,
                                         const char *pattern)
{
    const pb_import_stage *stage = find_source(self, from);
    if (!stage)
        return NULL;
    const char *path = pb_importing_path(self, "/", pattern), *part = pb_importing_part(self);
    bool is_scratch = pb_equal(stage->base.text, "scratch");
    if (!is_scratch && (pb_equal(path, "/") || pb_equal(path, "/*")))
        return pb_importing_note(
                   self, true,
                   "a component cannot take the whole root of the stage %s; name a folder", from),
               NULL;
    bool from_tmp = !is_scratch && pb_path_within(path, "/tmp");
    pb_import_chain *chain = chain_of(self, stage, from_tmp);
    if (!json_object_get(chain->artifacts, part)) {
        pb_import_step *export = pb_import_step_new(self);
        export->joins_previous = json_object_size(chain->artifacts);
        export->names_tmp = from_tmp;
        pb_json_set_text(chain->artifacts, part, TEXT("%s.tar", part));
        pb_import_step_run(self, export, "docker_pack " PB_SOURCES "/%s.tar %s %s", part,
                           WORD(chain->root), shell_pattern(self, path + 1));
        PB_PUSH(chain->steps, export);
    }
    const char *folder = TEXT(PB_SOURCES "/%s", part);
    pb_import_step_add(step, "uses", TEXT("%s.%s", chain->name, part));
    pb_import_step_run(self, step, "docker_unpack \"$ARTIFACTS\"/%s/%s/%s.tar %s", chain->name,
                       part, part, folder);
    return folder;
}
