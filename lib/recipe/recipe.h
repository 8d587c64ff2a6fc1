/* A recipe as typed structures. Everything in it belongs to the pool that it was loaded with. It is
 * read-only once loaded, so threads may share it. */
#pragma once

#include "core/digest.h"
#include "core/platform.h"

/* Text with its position in the file; `text` is NULL when the key was not given. Fields marked
 * "template" still hold their ${{ }}, because they may use the arch list or the base: see
 * pb_template_expand. */
typedef struct {
    const char *text;
    pb_position at;
} pb_text;

typedef PB_LIST(pb_text) pb_texts;

typedef enum { PB_SET, PB_PREPEND, PB_APPEND } pb_setting_action;

typedef struct {
    const char *name;
    pb_text value;
    pb_setting_action action;
} pb_setting;

typedef PB_LIST(pb_setting) pb_settings;

typedef struct {
    bool given;
    uint32_t uid, gid;
    bool keeps; /* a component's files keep the owners that its commands gave them */
} pb_owner;

#define PB_UNLESS_PYTHON "python:"

typedef struct {
    pb_text name;
    pb_text unless; /* a path, or python:MODULE; the package is left out where the image has it */
    bool left_out;  /* by `when` */
} pb_package;

typedef PB_LIST(pb_package) pb_packages;

typedef struct {
    pb_packages apt, pip;
    pb_texts apt_sources, apt_keys, apt_suites;
    pb_texts pip_requirements; /* host paths */
    pb_text pip_index;
    pb_texts pip_extra_index; /* in order of trust */
    bool pip_no_deps;
} pb_package_set;

/* Exactly one of git, url, pypi, path and bundled is given. */
typedef struct {
    pb_position at;
    pb_text git, url, pypi, path, bundled;
    pb_text ref, commit, to;
    pb_digest sha256; /* empty when not given */
    int extract;      /* -1: extract it if it is an archive */
    int strip;        /* -1: strip a lone top folder */
    int submodules;   /* -1: not given, which means yes */
    bool lfs, keep_git;
    pb_texts sparse, exclude;
} pb_source;

/* Exactly one of file and url is given. */
typedef struct {
    pb_text file, url, subdir;
    pb_digest sha256;
    int strip; /* -1: detect it */
} pb_patch;

typedef enum { PB_NO_SYSTEM, PB_PYTHON, PB_CMAKE, PB_MAKE, PB_AUTOTOOLS } pb_build_system;

/* Templates, in one of three forms. */
typedef struct {
    pb_texts arguments;
    pb_text line; /* split at white space */
    pb_settings values;
} pb_build_options_text;

typedef struct {
    bool required, allow_ptx;
    pb_texts ignore;
} pb_device_code_rules;

/* Values by GPU arch; a NULL arch is the default. */
typedef struct {
    pb_text arch;
    int count;
    pb_texts patterns;
} pb_arch_value;

typedef PB_LIST(pb_arch_value) pb_arch_values;

typedef struct {
    pb_texts run;    /* templates */
    pb_settings env; /* templates */
    pb_texts junit, suites;
    pb_arch_values max_failed, exclude;
    bool build_tree;
} pb_test;

/* What a step's Slurm job asks for. Zero leaves the choice to the cluster. */
typedef struct {
    int cores;
    uint64_t memory;
    pb_text time, partition, constraint, gpus;
} pb_resources;

typedef struct pb_component pb_component;
typedef PB_LIST(pb_component *) pb_components;

#define PB_WHEELS "wheels"

typedef struct {
    pb_text name;
    pb_texts patterns; /* templates; none for the wheel that `build: python` makes */
    bool is_used;
} pb_artifact;

typedef PB_LIST(pb_artifact) pb_artifacts;

/* Another component's artifact. */
typedef struct {
    pb_text producer;
    const char *name;
    const pb_artifact *artifact;
} pb_use;

typedef PB_LIST(pb_use) pb_uses;

struct pb_component {
    pb_text name;
    size_t index; /* in graph order */
    PB_LIST(pb_source) sources;
    PB_LIST(pb_patch) patches;
    pb_texts need_names, after_names, arch;
    pb_components needs; /* with their own needs, in graph order */
    bool *follows;       /* by index: whether needs or after put that one first */
    bool *awaits;        /* by index: whether needs or uses have that one built first */
    pb_artifacts artifacts;
    pb_uses uses;
    bool ships;
    bool sees_pip;            /* its build has the pip packages below it */
    pb_texts pre, run, post;  /* templates */
    pb_settings env, exports; /* templates */
    pb_texts shell;
    pb_text subdir, keep_at;
    pb_package_set packages, build_packages;
    struct pb_removal {
        pb_texts apt, pip;
    } remove;
    pb_owner owner;
    pb_texts keep_cache; /* relative to /root/.cache */
    bool network, resume, rebuild;
    pb_build_system system;
    pb_build_options_text options;
    uint64_t memory_per_job; /* 0: estimated from its archs */
    int ccache;              /* -1: use it if it is installed */
    pb_device_code_rules device_code;
    pb_texts optional_libraries;
    pb_texts check; /* templates */
    pb_test test;
    pb_texts secrets;
    pb_resources resources;
    bool left_out; /* by `when` */
};

typedef struct {
    pb_text from, to;
    pb_texts exclude;
    pb_owner owner;
    int mode;          /* -1: 0644, or 0755 for programs */
    int look;          /* whether to inspect a registry's base; -1: if needed */
    bool any_platform; /* its programs may be for another CPU than the image's */
} pb_file_entry;

typedef PB_LIST(pb_file_entry) pb_file_entries;

typedef struct {
    bool given;
    pb_texts words; /* templates */
} pb_command_line;

typedef struct {
    pb_pool *pool;
    const char *prefix;
    const char *path;
    const char *lock_path;
    PB_LIST(const char *) parent_locks; /* nearest first */
    pb_text name, base, debian_mirror;
    pb_text base_context;             /* of a base that is a Dockerfile */
    const char *base_dir;             /* what a path in `base` is relative to */
    const char *dockerfile, *context; /* if the base is built from one */
    bool is_dockerfile; /* there is no YAML file, and `path` is that of the Dockerfile */
    pb_settings vars;
    pb_texts arch;
    bool prunes;
    pb_package_set packages, build_packages;
    struct pb_pip_check {
        bool warns;
        pb_texts excused;
    } pip_check;
    pb_components components; /* in graph order */
    pb_components shipped;    /* those of them that are in the image */
    pb_file_entries files;
    pb_texts plans;                     /* host paths */
    pb_texts hooks;                     /* host paths; the text is NULL for the shipped ones */
    pb_settings build_env, env, labels; /* templates */
    pb_text workdir, user;
    pb_texts shell;
    pb_command_line entrypoint, cmd;
    const pb_platform *platform; /* that it was read for */
} pb_recipe;

static inline bool pb_recipe_all_see_pip(const pb_recipe *recipe)
{
    PB_EACH (component, recipe->components)
        if (!(*component)->sees_pip)
            return false;
    return true;
}

/* `name` is a file, or else one of the recipes in `shipped_dir`. `overrides` are VAR=VALUE.
 * `prefix` is NULL for an image. */
int pb_recipe_load_for(const pb_platform *platform, pb_pool *pool, const char *name,
                       const char *shipped_dir, const pb_strings *overrides, const char *prefix,
                       const pb_recipe **recipe);

static inline int pb_recipe_load(pb_pool *pool, const char *name, const char *shipped_dir,
                                 const pb_strings *overrides, const char *prefix,
                                 const pb_recipe **recipe)
{
    return pb_recipe_load_for(PB_HOST_PLATFORM, pool, name, shipped_dir, overrides, prefix, recipe);
}
