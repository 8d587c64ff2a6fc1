#include "frontend/dockerfile/lowering.h"
#include "frontend/dockerfile/proxies.h"

#include "build/base.h"
#include "build/foreign_code.h"
#include "core/progress.h"
#include "export/outputs.h"
#include "ops/stage.h"
#include "sandbox/ids.h"

#include <ctype.h>

enum { STAGE_LIMIT = 1000, INSTRUCTION_LIMIT = 10000 };

static void pb_lowering_release(pb_lowering *self)
{
    PB_EACH (stage, self->stages)
        pb_stage_release(stage);
    PB_EACH (image, self->images)
        pb_stage_release(*image);
    free(self->stages.items);
    free(self->images.items);
    pb_strings_release(&self->arguments);
    pb_strings_release(&self->declared);
    pb_strings_release(&self->globals);
    json_decref(self->step_names);
}

static int check_syntax(const pb_lowering *self)
{
    const char *syntax = self->file.syntax;
    const char *rest = syntax ? strstr(syntax, "docker/dockerfile") : NULL;
    if (!syntax || (rest && (rest == syntax || rest[-1] == '/')))
        return 0;
    return pb_fail_at((pb_position){self->path},
                      "its syntax is %s, and only that of docker/dockerfile is supported", syntax);
}

static int add_stage(pb_lowering *self, const pb_line *from)
{
    const pb_dockerfile_options *options = &self->build->options->dockerfile;
    char *const *words = from->words.items;
    if (from->words.count == 2 || (from->words.count == 3 && strcasecmp(words[1], "as") != 0))
        return pb_fail("write FROM IMAGE, or FROM IMAGE AS NAME");
    pb_stage stage = {from->words.count == 3 ? words[2] : NULL, from,
                      .is_uncached = options->no_cache};
    if (stage.name && !(isalpha((unsigned char)*stage.name) && pb_only(stage.name, PB_ALNUM "-_.")))
        return pb_fail("a stage's name starts with a letter, and has only letters, digits, \"-\", "
                       "\"_\" and \".\"");
    PB_EACH (name, options->uncached)
        stage.is_uncached |= stage.name && strcasecmp(*name, stage.name) == 0;
    if (self->stages.count == STAGE_LIMIT)
        return pb_fail("a Dockerfile has at most %d stages", STAGE_LIMIT);
    PB_PUSH(self->stages, stage);
    return 0;
}

static int find_stages(pb_lowering *self)
{
    if (self->file.instructions.count > INSTRUCTION_LIMIT)
        return pb_fail("a Dockerfile has at most %d instructions", INSTRUCTION_LIMIT);
    PB_EACH (line, self->file.instructions) {
        self->at = line->at;
        PB_TRY(pb_line_check(line));
        if (pb_equal(line->keyword, "FROM"))
            PB_TRY(add_stage(self, line));
        else if (!self->stages.count && !pb_equal(line->keyword, "ARG"))
            return pb_fail("%s comes before the first FROM, where only ARG may", line->keyword);
        if (self->stages.count)
            self->stages.items[self->stages.count - 1].end = line + 1;
    }
    self->at = (pb_position){self->path};
    return self->stages.count ? 0 : pb_fail("it has no FROM");
}

static int find_target(const pb_lowering *self, pb_stage **target)
{
    const char *name = self->build->options->dockerfile.target;
    pb_suggestion suggestion = {.word = name};
    *target = NULL;
    PB_EACH (stage, self->stages) {
        if (!name || !*name || (stage->name && strcasecmp(stage->name, name) == 0))
            *target = stage;
        else if (stage->name)
            pb_suggestion_offer(&suggestion, stage->name);
    }
    if (*target)
        return 0;
    (void)pb_fail("--target names the stage \"%s\", and there is none", name);
    return suggestion.best ? pb_hint("did you mean %s?", suggestion.best) : -1;
}

static void define_platform(pb_lowering *self, const char *role, const pb_platform *platform)
{
    const char *const parts[][2] = {{"PLATFORM", platform->name},
                                    {"OS", "linux"},
                                    {"OSVERSION", ""},
                                    {"ARCH", platform->cpu},
                                    {"VARIANT", ""}};
    for (size_t i = 0; i < PB_COUNT(parts); i++) {
        PB_AUTO_FREE char *name = pb_format("%s%s", role, parts[i][0]);
        pb_env_set(&self->globals, name, pb_env_get(&self->arguments, name) ?: parts[i][1]);
    }
}

static int read_globals(pb_lowering *self, const pb_stage *target)
{
    const pb_strings *given = &self->arguments;
    define_platform(self, "BUILD", self->build->driver_platform);
    define_platform(self, "TARGET", self->build->platform);
    pb_env_set(&self->globals, "TARGETSTAGE",
               pb_env_get(given, "TARGETSTAGE") ?: self->build->options->dockerfile.target ?: target->name ?: "default");
    for (const pb_line *line = self->file.instructions.items; line < self->stages.items->from;
         line++) {
        self->at = line->at;
        PB_EACH (word, line->words) {
            const char *name, *value;
            PB_TRY(pb_lowering_argument(self, *word, &self->globals, &name, &value));
        }
    }
    return 0;
}

/* The target's variables count first, and then those of the stages that built its files. */
static void find_own_archs(const pb_lowering *self, const pb_stage *target, pb_verify *verify)
{
    static const char *const names[] = {"TORCH_CUDA_ARCH_LIST",
                                        "PYTORCH_ROCM_ARCH",
                                        "CUDAARCHS",
                                        "CMAKE_CUDA_ARCHITECTURES",
                                        "GPU_ARCHS",
                                        "GPU_TARGETS",
                                        "AMDGPU_TARGETS"};
    for (size_t index = self->stages.count + 1; index-- && !verify->arch.count;) {
        const pb_stage *stage = index == self->stages.count ? target : &self->stages.items[index];
        for (size_t i = 0; i < PB_COUNT(names) && !verify->arch.count; i++) {
            const char *value = pb_env_get(&stage->env, verify->variable = names[i]);
            if (!value || pb_arch_list_parse(&verify->arch, value) == 0)
                continue;
            pb_say("device-code: warning: nothing is verified against %s: %s", names[i],
                   pb_error_message());
            pb_error_clear();
            pb_arch_list_release(&verify->arch);
        }
    }
}

static void add_verification(const pb_lowering *self, const pb_stage *target)
{
    pb_build *build = self->build;
    pb_verify verify = {.only_warns = !build->arch.count || !build->options->dockerfile.file};
    PB_EACH (arch, build->arch)
        PB_PUSH(verify.arch, *arch);
    if (!verify.arch.count)
        find_own_archs(self, target, &verify);
    if (verify.arch.count)
        pb_verify_add(build, &target->steps, verify);
}

/* Docker would label the other CPU's base as asked, and the image would then not run. */
static int settle_platform(const pb_lowering *self, const pb_stage *target)
{
    pb_build *build = self->build;
    if (target->platform == build->platform ||
        (build->recipe->is_dockerfile && !pb_outputs_want_image(build)))
        return 0;
    if (!target->root->image.layers.count) {
        if (!build->options->platform)
            pb_say("%s: warning: as in Docker, FROM --platform does not apply to scratch, so the "
                   "image is for %s; give the build --platform %s",
                   self->path, build->platform->name, target->platform->name);
        return 0;
    }
    if (!build->options->platform && build->recipe->is_dockerfile)
        return build->platform = target->platform, 0;
    return pb_fail_at(target->from->at, "this stage is for %s, and the image is to be for %s",
                      target->platform->name, build->platform->name),
           pb_hint("leave --platform out of the last stage's FROM, and COPY --from the stage that "
                   "needs it");
}

/* A pipe can be read only once, and each platform needs the text. */
static int read_text(const char *path, const char *name, pb_buffer *text)
{
    static pb_buffer piped;
    if (!pb_equal(path, "-"))
        return pb_file_read(path, PB_DOCKERFILE_SIZE_LIMIT, text);
    if (!piped.data)
        PB_TRY(pb_read_all(STDIN_FILENO, name, PB_DOCKERFILE_SIZE_LIMIT, &piped));
    pb_buffer_add(text, pb_buffer_text(&piped), piped.size);
    return 0;
}

static void make_base(const pb_lowering *self, const pb_stage *target)
{
    pb_build *build = self->build;
    pb_base *base = build->base;
    PB_EACH (label, build->options->dockerfile.labels) {
        PB_AUTO_FREE char *name = pb_copy_n(*label, strcspn(*label, "="));
        pb_json_set_text(pb_json_member(pb_stage_settings(target), "Labels", json_object()), name,
                         *label + strlen(name) + (strchr(*label, '=') != NULL));
    }
    base->origin = target->root->origin;
    base->layers_id = target->root->layers_id;
    base->image.config = json_incref(target->config);
    base->history = json_incref(target->history);
    PB_EACH (layer, target->root->image.layers)
        PB_PUSH(base->image.layers, *layer);
    PB_EACH (step, target->steps)
        if ((*step)->kind != &pb_base_kind)
            PB_PUSH(base->steps, *step);
    pb_base_read_env(build);
}

int pb_dockerfile_lower(pb_build *build, const char *path, const char *context, pb_digest *pin_id)
{
    PB_AUTO(pb_lowering) self = {build, path, .step_names = json_object()};
    pb_strings_extend(&self.arguments,
                      (const char *const *)build->options->dockerfile.arguments.items);
    pb_proxies_add_configured(&self.arguments);
    PB_AUTO(pb_buffer) text = {0};
    self.at.file = self.path = pb_equal(path, "-") ? "stdin" : path;
    if (read_text(path, self.path, &text) < 0)
        return pb_fail_usage("%s", pb_error_message());
    PB_TRY(pb_dockerfile_parse(build->pool, self.path, &text, &self.file) ?: check_syntax(&self));
    pb_context_folder *folder = PB_POOL_NEW(build->pool, pb_context_folder);
    PB_TRY(pb_context_open(build, context, pb_build_text(build, "%s.dockerignore", path), folder));
    self.context = folder;
    pb_stage *target;
    if (find_stages(&self) < 0 || find_target(&self, &target) < 0 ||
        read_globals(&self, target) < 0)
        return pb_error_locate(self.at);
    if (pb_stage_lower(&self, target) < 0)
        return pb_error_place(self.at);
    PB_TRY(settle_platform(&self, target));
    if (self.loses_owners && pb_ids_are_single())
        pb_say("%s: warning: this host gives steps one uid, so RUN ignores USER, and files that "
               "RUN makes, "
               "ADD unpacks or COPY takes from a stage belong to root\n"
               "  `primusbuild doctor` says how to get subordinate ids",
               self.path);
    pb_lowering_warn_of_unused_arguments(&self);
    make_base(&self, target);
    const pb_build_options *options = build->options;
    if (!options->dockerfile.file || options->dockerfile.has_hooks)
        pb_ops_will_read(&target->steps);
    pb_stage_add(build, options->dockerfile.file ? "image" : "base", &target->steps);
    add_verification(&self, target);
    if (pb_outputs_want_image(build))
        pb_foreign_code_add(build, "base:platform", &build->base->steps);
    PB_AUTO_JSON json_t *identity =
        json_pack("[s, O]", target->root->layers_id.text, target->history);
    /* Only a base's layers tell the platforms apart. */
    if (!target->root->image.layers.count && build->platform != &pb_platforms[PB_AMD64])
        json_array_append_new(identity, json_string(build->platform->name));
    *pin_id = pb_json_digest(identity);
    return 0;
}
