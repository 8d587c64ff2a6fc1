/* The passes of an import, and what it tells the user. */
#include "dockerfile/dockerfile.h"

#include "core/progress.h"
#include "core/unicode.h"
#include "core/user_files.h"
#include "dockerfile/importing.h"
#include "recipe/yaml_write.h"

enum { SIZE_LIMIT = 1 << 20 };

static const char preamble[] =
    "# Imported from a Dockerfile. As in every recipe, times are fixed, and these do not ship:\n"
    "# /tmp, the caches and logs of apt and dpkg, and .pyc files that hold a time.\n";

static bool is_printable_in_yaml(uint32_t c)
{
    return c >= ' ' && (c < 0x7f || c >= 0xa0) && c != 0x2028 && c != 0x2029 && c != 0xfeff &&
           c != 0xfffe && c != 0xffff && c <= PB_UNICODE_LAST;
}

void pb_importing_note(pb_importing *self, bool changes_files, const char *format, ...)
{
    PB_FORMAT_ARGUMENTS(text, format);
    text[strcspn(text, "\r\n")] = '\0';
    /* The note also becomes a YAML comment, which other characters than \n can end. */
    for (const char *at = text, *start = at; *at; start = at) {
        uint32_t c = pb_unicode_next(&at);
        if (!is_printable_in_yaml(c))
            memset(text + (start - text), '?', at - start);
    }
    pb_import_note note = {self->at->at.line, text, changes_files};
    size_t place = self->notes.count;
    for (; place && self->notes.items[place - 1].line >= note.line; place--)
        if (self->notes.items[place - 1].line == note.line &&
            pb_equal(self->notes.items[place - 1].text, text))
            return;
    while (place < self->notes.count && self->notes.items[place].line == note.line)
        place++;
    note.text = pb_pool_own(self->pool, PB_STEAL(text));
    PB_PUSH(self->notes, note);
    memmove(self->notes.items + place + 1, self->notes.items + place,
            (self->notes.count - 1 - place) * sizeof note);
    self->notes.items[place] = note;
}

void pb_importing_note_at(pb_importing *self, int line, const char *warning)
{
    const pb_dockerfile_instruction *at = self->at;
    self->at = &(pb_dockerfile_instruction){{self->path, line, 1}};
    pb_importing_note(self, false, "%s", warning);
    self->at = at;
}

void pb_importing_stop(pb_importing *self)
{
    pb_error_locate(self->at->at);
    if (self->error)
        pb_error_clear();
    else
        self->error = pb_error_take();
}

json_t *pb_importing_own(pb_importing *self, json_t *value)
{
    json_array_append_new(self->owned, value);
    return value;
}

const char *pb_importing_path(pb_importing *self, const char *dir, const char *name)
{
    PB_AUTO_FREE char *path = pb_path_join(dir, name);
    return pb_pool_own(self->pool, pb_path_clean(path));
}

static void pb_importing_release(pb_importing *self)
{
    PB_EACH (one, self->chains) {
        pb_import_chain *chain = *one;
        free(chain->steps.items);
        free(chain->installs.items);
        free(chain->variables.items);
        free(chain->env.items);
        free(chain->clones.items);
        pb_strings_release(&chain->shell);
        pb_strings_release(&chain->triggers);
    }
    free(self->chains.items);
    free(self->stages.items);
    free(self->global_args.items);
    free(self->notes.items);
    pb_strings_release(&self->ignore_lines);
    pb_docker_patterns_free(self->ignored);
    pb_arch_list_release(&self->arch);
    json_decref(self->recipe);
    json_decref(self->owned);
    pb_pool_free(self->pool);
}

/* A recipe is UTF-8 throughout. */
static int check_encoding(const pb_dockerfile *file)
{
    PB_EACH (one, file->instructions) {
        bool is_valid = pb_unicode_is_valid(one->original);
        PB_EACH (heredoc, one->heredocs)
            is_valid &= pb_unicode_is_valid(heredoc->body);
        if (!is_valid)
            return pb_fail_at(one->at, "this is not UTF-8; save the file in that encoding");
    }
    return 0;
}

/* Returns whether the recipe lacks something that changes the image's files. */
static int write_recipe(pb_importing *self)
{
    PB_AUTO(pb_buffer) text = {0};
    bool is_incomplete = false;
    pb_buffer_printf(&text, "%s", preamble);
    PB_EACH (note, self->notes) {
        pb_say("%s:%d: %s: %s", self->path, note->line,
               note->changes_files ? "not converted" : "warning", note->text);
        pb_buffer_printf(&text, "# Line %d: %s.\n", note->line, note->text);
        is_incomplete |= note->changes_files;
    }
    if (is_incomplete)
        pb_say("%s: the recipe gives other files than Docker does\n"
               "  `primusbuild build` builds the Dockerfile as it is, and a recipe with "
               "`base: dockerfile:%s` adds to its image",
               self->path, self->path);
    PB_AUTO_FREE char *yaml = pb_yaml_from_json(self->recipe);
    if (!yaml)
        return pb_fail("%s gives a value that is not UTF-8, which a recipe cannot hold",
                       self->path);
    pb_buffer_printf(&text, "%s", yaml);
    const pb_build_options *options = self->options;
    PB_TRY(pb_user_file_replace(options->recipe, text.data, text.size));
    const pb_recipe *unused;
    PB_TRY(pb_recipe_load(self->pool, options->recipe, options->data_dir, &(pb_strings){0}, NULL,
                          &unused));
    return is_incomplete;
}

static size_t count_of(const pb_import_findings *findings)
{
    return json_object_size(findings->fixed_args) + json_object_size(findings->kept_clones);
}

enum { PASS_AGAIN = 2 };

static int pass(pb_importing *self, const pb_buffer *text)
{
    size_t found = count_of(self->findings);
    PB_TRY(pb_dockerfile_parse(self->pool, self->path, text, &self->file));
    PB_TRY(check_encoding(&self->file));
    PB_TRY(pb_importing_read_functions(self->options->data_dir, self->functions));
    pb_importing_stages(self);
    if (self->error)
        return pb_error_raise(self->error);
    if (count_of(self->findings) > found)
        return PASS_AGAIN;
    pb_importing_components(self);
    return write_recipe(self);
}

int pb_dockerfile_import(const pb_build_options *options, const char *path, const char *context)
{
    if (pb_file_exists(options->recipe))
        return pb_fail_usage("%s exists; name another file with --recipe", options->recipe);
    PB_AUTO(pb_buffer) text = {0};
    if (pb_file_read(path, SIZE_LIMIT, &text) < 0)
        return pb_fail_usage("%s", pb_error_message());
    PB_AUTO_FREE char *beside = pb_path_parent(path);
    PB_AUTO_JSON json_t *fixed = json_object(), *kept = json_object(), *bases = json_object();
    pb_import_findings findings = {fixed, kept, bases};
    int result;
    do {
        PB_AUTO(pb_importing) self = {options, pb_pool_new(), path, context ?: beside, &findings};
        self.owned = json_array();
        self.caches = pb_importing_own(&self, json_object());
        self.functions = pb_importing_own(&self, json_object());
        self.recipe = json_pack("{s:s, s:{}}", "recipe", "1", "vars");
        result = pass(&self, &text);
    } while (result == PASS_AGAIN);
    return result;
}
