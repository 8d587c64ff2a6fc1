/*
 * Internal to `dockerfile`, which converts a recipe to a Dockerfile.
 *
 * A pb_writing borrows its fields. Returned strings live as long as the build.
 */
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

/* Quotes a value as one shell word, in which only the base's variables are expanded. */
const char *pb_writing_word(const pb_writing *self, const char *value);
#define WORD(text) pb_writing_word(self, text)
/* Quotes a value for ENV or LABEL. Returns NULL, with an error, if they cannot hold it. */
const char *pb_writing_value(const pb_writing *self, const char *value);
/* Writes words as a JSON array. */
void pb_writing_array(const pb_writing *self, const char *const *words);
/* Writes a RUN of `script` under `shell`, or else under bash or sh. */
void pb_writing_run(const pb_writing *self, const char *script, const pb_strings *shell);
/* Writes a COPY. `flags` is empty or ends in a space, and `from` is a host path. */
int pb_writing_copy(const pb_writing *self, const char *flags, pb_text from, const char *to);
/* Returns the owner's only pin whose request has all members of `wanted`, or NULL. Frees
 * `wanted`. */
const json_t *pb_writing_pin(const pb_writing *self, const char *owner, json_t *wanted);

int pb_writing_packages(const pb_writing *self, const pb_package_set *set, const char *owner,
                        const char *label);
/* Writes the stage NAME-source, which has the patched sources in /source. */
int pb_writing_sources(const pb_writing *self, const pb_component_step *step, const char *stage);
/* Adds the commands that export the component's variables. */
void pb_writing_environment(const pb_writing *self, const pb_component_step *step,
                            pb_buffer *script);
int pb_writing_own_packages(const pb_writing *self, const pb_component *component);
int pb_writing_component(const pb_writing *self, const pb_component_step *step);
/* Writes the instruction that unpacks the changes of the component's stage. */
void pb_writing_apply_layer(const pb_writing *self, const pb_component *component);
/* Writes the scripts that those stages call. */
void pb_writing_helpers(const pb_writing *self);
