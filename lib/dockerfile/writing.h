/* What the files that write a Dockerfile share. */
#pragma once

#include "build/component/component.h"

typedef struct {
    pb_build *build;
    pb_buffer *text;
    json_t *pins; /* of the lock file, by owner */
} pb_writing;

#define pb_write(self, ...) pb_buffer_printf((self)->text, __VA_ARGS__)
#define PB_OWN_IMAGE "primusbuild"
#define PB_OWN_DATA "/usr/local/share/primusbuild"

/* One word for a shell, in which only what the base sets is expanded. It lives as long as the
 * build. */
const char *pb_writing_word(const pb_writing *self, const char *value);
#define WORD(text) pb_writing_word(self, text)
/* The same for ENV and LABEL; NULL, with the error set, for what they cannot hold. */
const char *pb_writing_value(const pb_writing *self, const char *value);
/* A JSON array of words. */
void pb_writing_array(const pb_writing *self, const char *const *words);
/* A RUN of `script` under `shell`, or else under bash or sh. */
void pb_writing_run(const pb_writing *self, const char *script, const pb_strings *shell);
/* `flags` end in a space, if there are any. `from` is a host path. */
int pb_writing_copy(const pb_writing *self, const char *flags, pb_text from, const char *to);
/* The owner's only pin whose request has all the members of `wanted`, which is taken; or NULL. */
const json_t *pb_writing_pin(const pb_writing *self, const char *owner, json_t *wanted);

int pb_writing_packages(const pb_writing *self, const pb_package_set *set, const char *owner,
                        const char *label);
/* A stage NAME-source that has the patched sources in /source. */
int pb_writing_sources(const pb_writing *self, const pb_component_step *step, const char *stage);
/* The commands that give a script the variables of the component. */
void pb_writing_environment(const pb_writing *self, const pb_component_step *step,
                            pb_buffer *script);
int pb_writing_own_packages(const pb_writing *self, const pb_component *component);
int pb_writing_component(const pb_writing *self, const pb_component_step *step);
/* Unpacks what the component's stage has changed. */
void pb_writing_apply_layer(const pb_writing *self, const pb_component *component);
/* The scripts that those stages call. */
void pb_writing_helpers(const pb_writing *self);
