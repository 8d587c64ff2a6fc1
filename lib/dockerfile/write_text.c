/* Quotes a recipe's text, so that a Dockerfile does not interpret it. */
#include "dockerfile/writing.h"

#include "build/environment.h"

static const char *in_double_quotes(const pb_writing *self, const char *value, const char *special)
{
    pb_buffer word = {0};
    pb_buffer_printf(&word, "\"");
    for (bool is_variable = false; *value; value++) {
        if (*value == *PB_BASE_OPEN || *value == *PB_BASE_CLOSE)
            pb_buffer_printf(&word, (is_variable = *value == *PB_BASE_OPEN) ? "${" : "}");
        else
            pb_buffer_printf(&word, "%s%c", !is_variable && strchr(special, *value) ? "\\" : "",
                             *value);
    }
    pb_buffer_printf(&word, "\"");
    return pb_pool_own(self->build->pool, word.data);
}

const char *pb_writing_word(const pb_writing *self, const char *value)
{
    return strstr(value, PB_BASE_OPEN) ? in_double_quotes(self, value, "\"\\$`")
                                       : pb_pool_own(self->build->pool, pb_shell_quote(value));
}

const char *pb_writing_value(const pb_writing *self, const char *value)
{
    if (strpbrk(value, "\r\n"))
        return (void)pb_fail_usage("a Dockerfile's variables, labels and names hold no line end"),
               NULL;
    return in_double_quotes(self, value, "\"\\$");
}

void pb_writing_array(const pb_writing *self, const char *const *words)
{
    PB_AUTO(pb_strings) list = {0};
    pb_strings_extend(&list, words);
    PB_AUTO_JSON json_t *array = pb_json_from_strings(&list);
    PB_AUTO_FREE char *text = json_dumps(array, 0);
    pb_write(self, "%s\n", text);
}

/* Each line is a quoted word, since not every builder has here-documents. */
void pb_writing_run(const pb_writing *self, const char *script, const pb_strings *shell)
{
    pb_write(self, "RUN script=$(printf '%%s\\n' \\\n");
    for (size_t length; *script; script += length + (script[length] == '\n')) {
        pb_write(self, "    '");
        length = strcspn(script, "\n");
        for (const char *c = script; c < script + length; c++)
            pb_write(self,
                     *c == '\''             ? "'\\''"
                     : *c == *PB_BASE_OPEN  ? "${"
                     : *c == *PB_BASE_CLOSE ? "}"
                                            : "%c",
                     *c);
        pb_write(self, "' \\\n");
    }
    pb_write(self, "    ) && ");
    if (!shell) {
        pb_write(self, "sh -ec \"$script\"\n");
    } else if (!shell->count) {
        pb_write(self, "if command -v bash >/dev/null; then bash -eo pipefail -c \"$script\"; "
                       "else sh -ec \"$script\"; fi\n");
    } else {
        PB_AUTO(pb_strings) words = {0};
        pb_strings_extend(&words, (const char *const *)shell->items);
        pb_shell_add_c_option(&words);
        PB_EACH (word, words)
            pb_write(self, "%s ", pb_writing_word(self, *word));
        pb_write(self, "\"$script\"\n");
    }
}

/* Files that are installed with primusbuild are copied from its own image. */
int pb_writing_copy(const pb_writing *self, const char *flags, pb_text from, const char *to)
{
    const pb_build *build = self->build;
    PB_AUTO_FREE char *folder = pb_path_parent(build->recipe->path);
    PB_AUTO_FREE char *context = realpath(folder, NULL);
    PB_AUTO_FREE char *path = realpath(from.text, NULL);
    const char *shipped = pb_after(from.text, build->options->data_dir);
    if (!shipped && !(path && context && pb_path_within(path, context)))
        return pb_fail_at(from.at,
                          "COPY reads only what exists below the recipe's folder, and not %s",
                          from.text);
    const char *source = shipped ? pb_build_text(build, PB_OWN_DATA "%s", shipped)
                                 : pb_build_text(build, ".%s", path + strlen(context));
    if (strpbrk(source, "*?[$\\\"'") || strpbrk(to, "$\\\"'"))
        return pb_fail_at(from.at,
                          "COPY would take a character of this name for a pattern or a variable");
    pb_write(self, "COPY %s%s", shipped ? "--from=" PB_OWN_IMAGE " " : "", flags);
    pb_writing_array(self, PB_ARGV(source, to));
    return 0;
}

const json_t *pb_writing_pin(const pb_writing *self, const char *owner, json_t *wanted)
{
    const json_t *found = NULL;
    size_t count = 0;
    PB_JSON_EACH (pin, json_object_get(self->pins, owner)) {
        const char *key;
        json_t *value;
        bool fits = true;
        json_object_foreach (wanted, key, value)
            fits &=
                json_equal(value, json_object_get(json_object_get(pin, "for"), key) ?: json_null());
        found = fits ? pin : found;
        count += fits;
    }
    json_decref(wanted);
    return count == 1 ? found : NULL;
}
