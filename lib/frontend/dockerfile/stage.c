/* Stages, and the images and contexts that they start from or copy from. */
#include "frontend/dockerfile/lowering.h"

#include "build/base.h"

json_t *pb_stage_settings(const pb_stage *stage)
{
    return pb_json_member(stage->config, "config", json_object());
}

void pb_stage_commit(pb_stage *stage, pb_step *step, const char *format, ...)
{
    PB_FORMAT_ARGUMENTS(text, format);
    json_t *entry = json_pack("{s:o*}", "empty_layer", step ? NULL : json_true());
    pb_json_set_text(entry, "created_by", text);
    json_array_append_new(stage->history, entry);
    if (!step)
        return;
    pb_step_set_platform(step, stage->platform);
    PB_PUSH(stage->steps, step);
}

pb_strings pb_stage_shell(const pb_stage *stage, const char *command)
{
    pb_strings words = pb_json_to_strings(json_object_get(pb_stage_settings(stage), "Shell"));
    if (!words.count)
        pb_strings_extend(&words, PB_ARGV("/bin/sh", "-c"));
    pb_strings_extend(&words, PB_ARGV(command));
    return words;
}

const char *pb_stage_path(const pb_lowering *self, const pb_stage *stage, const char *path)
{
    PB_AUTO_FREE char *joined =
        pb_path_join(pb_json_text(pb_stage_settings(stage), "WorkingDir") ?: "/", path);
    PB_AUTO_FREE char *inside = pb_path_in_root(joined);
    return pb_build_text(self->build, "/%s", inside);
}

void pb_stage_release(pb_stage *stage)
{
    pb_steps_release(&stage->steps);
    json_decref(stage->config);
    json_decref(stage->history);
    pb_strings_release(&stage->env);
    pb_strings_release(&stage->arguments);
}

const char *pb_lowering_step_name(pb_lowering *self)
{
    const char *name =
        pb_build_text(self->build, "%s:%d", pb_path_name(self->at.file), self->at.line);
    json_int_t number = json_integer_value(json_object_get(self->step_names, name)) + 1;
    json_object_set_new_nocheck(self->step_names, name, json_integer(number));
    return number > 1 ? pb_build_text(self->build, "%s.%lld", name, number) : name;
}

/* A worker takes the steps below its own from the shared cache, where its driver has put them. */
pb_op pb_lowering_op(const pb_lowering *self, const pb_stage *stage, const char *name)
{
    const char *only = self->build->options->only_step;
    return (pb_op){stage->is_uncached && (!only || pb_equal(only, name))};
}

int pb_context_open(pb_build *build, const char *dir, const char *ignore_file,
                    pb_context_folder *folder)
{
    if (!pb_is_directory(dir) || !(folder->dir = pb_pool_own(build->pool, realpath(dir, NULL))))
        return pb_fail_usage("the context %s is no folder", dir);
    PB_AUTO_FREE char *usual = pb_path_join(dir, ".dockerignore");
    const char *path = ignore_file && pb_file_exists(ignore_file) ? ignore_file : usual;
    pb_strings patterns = {0};
    PB_OWNED(pb_docker_patterns) *trial = NULL;
    int result = pb_file_exists(path) ? pb_dockerignore_read(path, &patterns) : 0;
    folder->ignored = pb_strings_pooled(build->pool, patterns);
    return result < 0                                          ? -1
           : pb_docker_patterns_compile(&patterns, &trial) < 0 ? pb_context("%s", path)
                                                               : 0;
}

/* Docker treats NAME, library/NAME and docker.io/library/NAME as the same image. */
static char *familiar_name(const char *name)
{
    name = pb_after(name, "docker.io/") ?: name;
    name = pb_after(name, "library/") ?: name;
    return pb_copy_n(name, strlen(name) - (pb_ends_with(name, ":latest") ? strlen(":latest") : 0));
}

static const char *named_context(const pb_lowering *self, const char *name)
{
    PB_AUTO_FREE char *wanted = familiar_name(name);
    const char *found = NULL;
    PB_EACH (entry, self->build->options->dockerfile.contexts) {
        PB_AUTO_FREE char *key = pb_copy_n(*entry, strcspn(*entry, "="));
        PB_AUTO_FREE char *given = familiar_name(key);
        if (strcasecmp(given, wanted) == 0)
            found = *entry + strlen(key) + 1;
    }
    return found;
}

static bool is_folder_context(const char *value)
{
    return value && !strstr(value, "://") && !pb_is_remote_source(value);
}

static int locate(const pb_lowering *self, const char *reference, pb_location *location)
{
    pb_build *build = self->build;
    const char *layout = pb_after(reference, "oci-layout://");
    if (layout) {
        const char *at = strrchr(layout, '@');
        const char *text =
            pb_build_text(build, "oci:%.*s", (int)((at ?: strchr(layout, 0)) - layout), layout);
        PB_TRY(pb_location_parse_base(build->pool, text, ".", location));
        location->text = reference;
        return at ? pb_digest_parse(at + 1, &location->digest) : 0;
    }
    reference = pb_after(reference, "docker-image://") ?: reference;
    PB_AUTO_FREE char *dir = pb_path_parent(self->path);
    /* In a recipe this would be a Debian that we bootstrap. */
    const char *text =
        pb_after(reference, "debian:") ? pb_build_text(build, "docker://%s", reference) : reference;
    return pb_location_parse_base(build->pool, text, dir, location);
}

static int find_image(pb_lowering *self, const char *reference, const pb_platform *platform,
                      pb_stage **result)
{
    PB_EACH (image, self->images)
        if (pb_equal((*result = *image)->name, reference) && (*image)->platform == platform)
            return 0;
    pb_build *build = self->build;
    pb_location location;
    PB_TRY(locate(self, reference, &location));
    pb_stage *image = *result = PB_POOL_NEW(build->pool, pb_stage);
    *image = (pb_stage){reference, .state = PB_STAGE_DONE, pb_base_new(build),
                        .history = json_array(), .platform = platform};
    PB_PUSH(self->images, image);
    PB_TRY(pb_base_load(build, image->root, &location, platform));
    image->config = json_deep_copy(image->root->image.config);
    if (location.kind == PB_AT_SCRATCH)
        pb_json_set_text(pb_stage_settings(image), "WorkingDir", "/");
    image->env = pb_json_to_strings(json_object_get(pb_stage_settings(image), "Env"));
    if (!image->root->image.layers.count)
        return 0;
    pb_step *step = pb_step_new_unshipped(build, pb_lowering_step_name(self), &pb_base_kind, NULL);
    step->alias = "1";
    pb_base_attach(step, image->root);
    PB_PUSH(image->steps, step);
    return 0;
}

static void start_from(pb_stage *stage, const pb_stage *parent)
{
    stage->root = parent->root;
    stage->platform = parent->platform;
    pb_steps_extend(&stage->steps, &parent->steps);
    stage->config = json_deep_copy(parent->config);
    stage->history = json_deep_copy(parent->history);
    pb_strings_extend(&stage->env, (const char *const *)parent->env.items);
    pb_strings_extend(&stage->arguments, (const char *const *)parent->arguments.items);
    /* An ENV applies again where a later ARG of the parent stage had replaced it. */
    PB_AUTO(pb_strings)
    configured = pb_json_to_strings(json_object_get(pb_stage_settings(stage), "Env"));
    PB_EACH (variable, configured) {
        PB_AUTO_FREE char *name = pb_copy_n(*variable, strcspn(*variable, "="));
        pb_env_set(&stage->env, name, *variable + strlen(name) + (strchr(*variable, '=') != NULL));
    }
    if (pb_env_get(&stage->env, "PATH"))
        return;
    pb_env_set(&stage->env, "PATH", PB_DEFAULT_PATH);
    json_array_append_new(pb_json_member(pb_stage_settings(stage), "Env", json_array()),
                          json_string("PATH=" PB_DEFAULT_PATH));
}

/* `value` is that of --build-context: an image, or files that become one. */
static int start_from_context(pb_lowering *self, pb_stage *stage, const char *value)
{
    pb_build *build = self->build;
    bool is_image = !is_folder_context(value) && !pb_is_remote_source(value);
    pb_stage *image;
    PB_TRY(
        find_image(self, is_image ? value : "scratch", stage->platform ?: build->platform, &image));
    start_from(stage, image);
    if (is_image)
        return 0;
    pb_copy_op *copy = PB_POOL_NEW(build->pool, pb_copy_op);
    PB_POOL_LIST(build->pool, copy->sources, 1);
    copy->to = copy->sources.items->path = "/";
    if (is_folder_context(value)) {
        pb_context_folder *folder = PB_POOL_NEW(build->pool, pb_context_folder);
        PB_TRY(pb_context_open(build, value, NULL, folder));
        copy->folder = folder;
    } else {
        PB_TRY(pb_remote_source_pin(build, value, NULL, false, copy->sources.items));
        copy->sources.items->unpacks = true;
    }
    pb_stage_commit(stage, pb_copy_add(build, pb_lowering_step_name(self), &stage->steps, copy),
                    "COPY / /");
    return 0;
}

static pb_stage *find_stage(const pb_lowering *self, const char *name, const pb_stage *before)
{
    pb_stage *found = NULL;
    PB_EACH (stage, self->stages)
        if ((!before || stage < before) && stage->name && strcasecmp(stage->name, name) == 0)
            found = stage;
    return found;
}

/* A stage that starts from another has that one's platform, whatever its FROM says. */
static int read_platform(const pb_lowering *self, pb_stage *stage)
{
    const char *name;
    PB_TRY(pb_lowering_expand(self, &self->globals, pb_line_flag(stage->from, "platform"), &name));
    stage->platform = self->build->platform;
    return name ? pb_platform_parse(name, &stage->platform) : 0;
}

static int start(pb_lowering *self, pb_stage *stage)
{
    const char *name;
    PB_TRY(pb_lowering_expand(self, &self->globals, stage->from->words.items[0], &name));
    if (!*name)
        return pb_fail_usage("%s names no image", stage->from->words.items[0]),
               pb_hint("declare the ARG before the first FROM, with a default or --build-arg");
    pb_stage *parent = find_stage(self, name, stage);
    if (!parent && !pb_equal(name, "scratch") && named_context(self, name))
        return start_from_context(self, stage, named_context(self, name));
    PB_TRY(parent ? pb_stage_lower(self, parent)
                  : find_image(self, name, stage->platform, &parent));
    start_from(stage, parent);
    return 0;
}

static int lower_trigger(pb_lowering *self, pb_stage *stage, const char *text)
{
    pb_dockerfile trigger;
    PB_TRY(pb_dockerfile_parse(self->build->pool, "ONBUILD",
                               &(pb_buffer){(char *)text, strlen(text)}, &trigger));
    const pb_line *line = trigger.instructions.items;
    if (trigger.instructions.count != 1 || pb_equal(line->keyword, "FROM"))
        return pb_fail_usage("a trigger is one instruction, and no FROM");
    return pb_line_check(line) ?: pb_line_lower(self, stage, line);
}

static int lower_instructions(pb_lowering *self, pb_stage *stage)
{
    self->at = stage->from->at;
    PB_TRY(read_platform(self, stage));
    const char *replacement = stage->name ? named_context(self, stage->name) : NULL;
    if (replacement)
        return start_from_context(self, stage, replacement);
    PB_TRY(start(self, stage));
    PB_AUTO(pb_strings)
    triggers = pb_json_to_strings(json_object_get(pb_stage_settings(stage), "OnBuild"));
    json_object_del(pb_stage_settings(stage), "OnBuild");
    PB_EACH (trigger, triggers)
        if (lower_trigger(self, stage, *trigger) < 0)
            return pb_hint("this is the base's ONBUILD %s", *trigger);
    for (const pb_line *line = stage->from + 1; line < stage->end; line++) {
        self->at = line->at;
        PB_TRY(pb_line_lower(self, stage, line));
    }
    return 0;
}

/* After a failure, `self->at` is the position of the error. */
int pb_stage_lower(pb_lowering *self, pb_stage *stage)
{
    if (stage->state == PB_STAGE_OPEN)
        return pb_fail_usage("the stage of line %d needs its own result; break the cycle",
                             stage->from->at.line);
    if (stage->state == PB_STAGE_DONE)
        return 0;
    pb_position asker = self->at;
    stage->state = PB_STAGE_OPEN;
    PB_TRY(lower_instructions(self, stage));
    stage->state = PB_STAGE_DONE;
    self->at = asker;
    return 0;
}

int pb_lowering_find_files(pb_lowering *self, const char *name, pb_files_origin *origin)
{
    pb_build *build = self->build;
    *origin = (pb_files_origin){0};
    if (!name || !*name)
        return origin->folder = self->context, 0;
    if (strchr(name, '$'))
        return pb_fail_usage(
            "--from takes no variable; name a stage `FROM %s AS NAME`, and use NAME", name);
    pb_stage *stage = find_stage(self, name, NULL);
    if (pb_only(name, PB_DIGITS)) {
        if (strtoull(name, NULL, 10) >= self->stages.count)
            return pb_fail_usage("there is no stage %s; they count from 0", name);
        stage = &self->stages.items[strtoull(name, NULL, 10)];
    }
    const char *context = stage ? NULL : named_context(self, name);
    if (is_folder_context(context)) {
        pb_context_folder *folder = PB_POOL_NEW(build->pool, pb_context_folder);
        origin->folder = folder;
        return pb_context_open(build, context, NULL, folder);
    }
    PB_AUTO(pb_stage) given = {0};
    PB_TRY(stage     ? pb_stage_lower(self, stage)
           : context ? start_from_context(self, stage = &given, context)
                     : find_image(self, name, build->platform, &stage));
    pb_steps_extend(&origin->steps, &stage->steps);
    pb_pool_own(build->pool, origin->steps.items);
    return 0;
}
