/*
 * Normalises an overlay's upper folder in place, before it is packed as a layer.
 *
 * Nothing remains that shows when, where or by whom the files were made, and explicit whiteouts
 * replace opaque folders. The caller releases a pb_normal_form, which borrows its rules.
 */
#pragma once

#include "core/json.h"
#include "core/tree.h"
#include "recipe/recipe.h"

typedef struct {
    bool component; /* everything belongs to `owner`; otherwise real owners stay */
    pb_owner owner;
    bool keep_linker_cache;
    pb_texts keep_cache; /* patterns of what ships from /root/.cache */
    bool verbatim;       /* nothing is left out, and times stay */
} pb_layer_rules;

/* Set `rules` and `epoch`, and zero the rest. */
typedef struct {
    const pb_layer_rules *rules;
    time_t epoch;
    json_t *old_folders; /* path -> [uid, gid] in the layers below */
    uint64_t bytes;
    bool has_python_metadata;
    char *driver;            /* the first library of a GPU driver */
    pb_strings left_out;     /* names in /root/.cache whose loss is worth a warning */
    bool differs_from_layer; /* so the folder cannot be reused as the unpacked layer */
} pb_normal_form;

int pb_normal_form_apply(pb_normal_form *form, const char *upper, const pb_strings *stack);
/* The pb_entry_adjuster to use when the normalised folder is packed. */
int pb_normal_form_set_owner(pb_entry *entry, void *form);
void pb_normal_form_release(pb_normal_form *form);

bool pb_is_python_metadata(const char *name);
