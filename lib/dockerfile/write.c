/* A stage for each component. It packs what it has changed, which later stages unpack. */
#include "dockerfile/dockerfile.h"

#include "build/config.h"
#include "build/node_layers.h"
#include "dockerfile/writing.h"

#include <ctype.h>

#define WORD(text) pb_writing_word(self, text)

#define LIST_FILES                                                                                 \
    "find / -xdev \\( -path /proc -o -path /sys -o -path /dev -o -path /run -o -path /tmp \\\n"    \
    "    -o -path /primusbuild -o -path /root/.cache -o -path /etc/hosts -o -path /etc/hostname "  \
    "\\\n"                                                                                         \
    "    -o -path /etc/resolv.conf -o -path /etc/ld.so.cache \\) -prune \\\n"                      \
    "    -o -exec stat -c \"%z|%y|%s|%a|%n\" {} + | LC_ALL=C sort"

static const char note_files[] =
    "mkdir -p /primusbuild/layer\n" LIST_FILES " >/primusbuild/before\n";
static const char pack_changes[] =
    "cd /primusbuild\nexport LC_ALL=C\n" LIST_FILES " >after\n"
    "only_in() { awk 'NR == FNR { seen[$0]; next } !($0 in seen)' $2 $1; }\n"
    "for list in before after; do cut -d\"|\" -f5- $list | sort >$list.names; done\n"
    "only_in before.names after.names >layer/removed\n"
    "only_in after before | cut -d\"|\" -f5- | sort | sed s/^/./ >changed\n"
    "only_in after.names before.names | tr '\\n' '\\0' | xargs -0 -r chown -h $owner\n"
    "cd /\n"
    "{ echo ./; cat primusbuild/changed; } | tr '\\n' '\\0' | xargs -0 sh -c \\\n"
    "    'tar -cf primusbuild/layer/$((1000 + $(ls primusbuild/layer | wc -l))).tar --no-recursion "
    "\"$@\"' sh\n";
/* NVIDIA's wheels have no unversioned names for their libraries. */
static const char use_cuda_wheels[] =
    "for nvcc in /usr/local/lib/python3*/*-packages/nvidia/cu[0-9]*/bin/nvcc; do\n"
    "    if [ -x \"$nvcc\" ] && [ -z \"$CUDA_HOME\" ] && ! command -v nvcc; then\n"
    "        export CUDA_HOME=/primusbuild/cuda PATH=/primusbuild/cuda/bin:$PATH\n"
    "        export LIBRARY_PATH=$CUDA_HOME/lib64${LIBRARY_PATH:+:$LIBRARY_PATH}\n"
    "        cp -Rs \"${nvcc%/bin/nvcc}\" $CUDA_HOME\n        ln -s lib $CUDA_HOME/lib64\n"
    "        for library in $CUDA_HOME/lib/*.so.*; do ln -sf \"$library\" "
    "\"${library%%.so.*}.so\"; done\n"
    "    fi\ndone\n";

static const char *stage_of(const pb_writing *self, const pb_component *component)
{
    char *name = pb_pool_own(self->build->pool,
                             pb_format("c%zu-%s", component->index + 1, component->name.text));
    for (char *c = name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return name;
}

static void apply_layer(const pb_writing *self, const pb_component *component)
{
    pb_write(self,
             "RUN --mount=type=bind,from=%s,source=/primusbuild/layer,target=/tmp \\\n"
             "    while IFS= read -r path; do rm -rf \"$path\"; done </tmp/removed && \\\n"
             "    for part in /tmp/*.tar; do tar -xpf $part -C / || exit; done && \\\n"
             "    if command -v ldconfig >/dev/null; then ldconfig; fi\n",
             stage_of(self, component));
}

static int write_base(const pb_writing *self)
{
    const pb_recipe *recipe = self->build->recipe;
    pb_location base;
    if (pb_location_parse_base(recipe->pool, recipe->base.text, recipe->base_dir, &base) < 0)
        return pb_error_locate(recipe->base.at);
    const char *digest =
        pb_json_text(pb_writing_pin(self, "base", json_pack("{s:s}", "base", base.text)), "digest")
            ?: base.digest.text;
    if (strpbrk(base.text, " \t\r\n$\\\"'") || !pb_only(*digest ? digest : "0", PB_ALNUM ":"))
        return pb_fail_at(recipe->base.at, "FROM cannot hold this name");
    if (base.kind == PB_AT_REGISTRY)
        pb_write(self, "FROM %s/%s%s%s", base.host, base.repository, *digest ? "@" : ":", *digest ? digest : base.tag ?: "latest");
    else if (base.kind == PB_AT_DEBIAN)
        pb_write(self, "FROM docker.io/library/debian:%s-slim", base.path);
    else
        pb_write(self, "FROM %s", base.kind == PB_AT_ROOTFS ? "scratch" : base.text);
    pb_write(self, " AS packages\n");
    if (base.kind == PB_AT_ROOTFS) {
        pb_write(self, "ADD ");
        pb_writing_array(self, PB_ARGV(pb_after(base.text, "rootfs:"), "/"));
    }
    return pb_writing_packages(self, &recipe->packages, "packages", "packages");
}

static void add_build_system(const pb_writing *self, const pb_component_step *step,
                             pb_buffer *script)
{
    static const char *const commands[] = {
        [PB_PYTHON] =
            "python3 -m pip wheel --no-deps --no-build-isolation --use-pep517 --wheel-dir "
            "\"$objects\" . \"$@\"\n"
            "python3 -m pip install --no-deps --force-reinstall --no-index \"$objects\"/*.whl\n",
        [PB_CMAKE] =
            "cmake -S . -B \"$objects\" -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_LIBDIR:PATH=lib "
            "\\\n"
            "    -DCMAKE_INSTALL_PREFIX=\"$PREFIX\" "
            "${CUDAARCHS:+\"-DCMAKE_CUDA_ARCHITECTURES=$CUDAARCHS\"} \\\n"
            "    ${GPU_TARGETS:+\"-DGPU_TARGETS=$GPU_TARGETS\" "
            "\"-DAMDGPU_TARGETS=$AMDGPU_TARGETS\"} \\\n"
            "    "
            "${CMAKE_HIP_ARCHITECTURES:+\"-DCMAKE_HIP_ARCHITECTURES=$CMAKE_HIP_ARCHITECTURES\"} "
            "\"$@\"\n"
            "cmake --build \"$objects\" --parallel \"$JOBS\"\ncmake --install \"$objects\"\n",
        [PB_MAKE] = "make -j\"$JOBS\" PREFIX=\"$PREFIX\" prefix=\"$PREFIX\" \"$@\"\n"
                    "make install PREFIX=\"$PREFIX\" prefix=\"$PREFIX\" \"$@\"\n",
        [PB_AUTOTOOLS] = "[ -e configure ] || autoreconf --force --install\n./configure "
                         "--prefix=\"$PREFIX\" \"$@\"\n"
                         "make -j\"$JOBS\"\nmake install\n",
    };
    pb_buffer_printf(script, "objects=/primusbuild/build/%s.build\nset --",
                     step->component->name.text);
    PB_EACH (option, step->options)
        pb_buffer_printf(script, " %s", WORD(*option));
    pb_buffer_printf(script, "\n%s", commands[step->component->system]);
}

static void add_removal(const pb_writing *self, pb_buffer *script, const char *command,
                        const pb_texts *names)
{
    PB_EACH (name, *names)
        pb_buffer_printf(script, "%s -- %s\n", command, WORD(name->text));
}

static void write_commands(const pb_writing *self, const pb_component_step *step, const char *root)
{
    const pb_component *component = step->component;
    const char *dir =
        WORD(pb_pool_own(self->build->pool, pb_path_join(root, component->subdir.text ?: "")));
    PB_AUTO(pb_buffer) script = {0};
    pb_buffer_printf(&script, "export JOBS=$(nproc) MAX_JOBS=$(nproc)\n");
    PB_EACH (variable, step->env)
        pb_buffer_printf(&script, "export %.*s=%s\n", (int)strcspn(*variable, "="), *variable,
                         WORD(strchr(*variable, '=') + 1));
    if (pb_env_get(&step->env, "CUDAARCHS"))
        pb_buffer_printf(&script, "%s", use_cuda_wheels);
    add_removal(self, &script, "python3 -m pip uninstall --yes", &component->remove.pip);
    add_removal(self, &script, "dpkg --purge --force-depends", &component->remove.apt);
    pb_buffer_printf(&script, "mkdir -p %s\n", dir);
    for (pb_phase phase = PB_PRE; phase <= PB_POST; phase++) {
        if (step->script.phases[phase].count || (phase == PB_RUN && component->system))
            pb_buffer_printf(&script, "cd %s\n", dir);
        if (phase == PB_RUN && component->system)
            add_build_system(self, step, &script);
        PB_EACH (command, step->script.phases[phase])
            pb_buffer_printf(&script, "%s\n[ $? = 0 ] || exit 1\n", *command);
    }
    size_t start = self->text->size + strlen("RUN ");
    pb_writing_run(self, script.data, &step->script.shell);
    PB_AUTO_FREE char *rest = pb_copy(self->text->data + start);
    self->text->size = start;
    PB_EACH (id, component->secrets)
        pb_write(self, "--mount=type=secret,id=%s,required=true ", id->text);
    pb_write(self, "%s", rest);
}

static int write_own_packages(const pb_writing *self, const pb_component *component)
{
    const char *name = component->name.text;
    return pb_writing_packages(self, &component->packages, name,
                               pb_build_text(self->build, "%s:packages", name));
}

static int write_component(const pb_writing *self, const pb_component_step *step)
{
    const pb_component *component = step->component;
    const char *name = component->name.text, *stage = stage_of(self, component);
    const char *root =
        component->keep_at.text ?: pb_build_text(self->build, "/primusbuild/build/%s", name);
    if (!pb_is_posix_shell(&step->script.shell))
        return pb_fail_at(component->name.at,
                          "only a POSIX shell's commands have a form in a Dockerfile");
    if (component->sources.count)
        PB_TRY(pb_writing_sources(self, component, stage));
    pb_write(self, "\nFROM build-packages AS %s\n", stage);
    PB_EACH (need, component->needs)
        PB_TRY(write_own_packages(self, *need));
    PB_TRY(write_own_packages(self, component));
    PB_TRY(pb_writing_packages(self, &component->build_packages, name,
                               pb_build_text(self->build, "%s:build_packages", name)));
    PB_EACH (need, component->needs)
        apply_layer(self, *need);
    pb_write(self, "RUN sh -e /primusbuild/note-files\n");
    if (component->sources.count) {
        pb_write(self, "COPY --from=%s-source ", stage);
        pb_writing_array(self, PB_ARGV("/source", root));
    }
    write_commands(self, step, root);
    pb_write(self, "RUN owner=%u:%u sh -e /primusbuild/pack-changes\n", component->owner.uid,
             component->owner.gid);
    return 0;
}

static int write_files(const pb_writing *self)
{
    const pb_build *build = self->build;
    PB_EACH (file, build->recipe->files) {
        if (file->exclude.count)
            return pb_fail_at(file->from.at,
                              "COPY has no exclude; list the patterns in .dockerignore");
        PB_TRY(pb_writing_copy(
            self,
            pb_build_text(build, "%s%s",
                          file->owner.given ? pb_build_text(build, "--chown=%u:%u ",
                                                            file->owner.uid, file->owner.gid)
                                            : "",
                          file->mode >= 0 ? pb_build_text(build, "--chmod=%o ", file->mode) : ""),
            file->from, file->to.text));
    }
    PB_EACH (plan, build->recipe->plans)
        PB_TRY(pb_writing_copy(self, "", *plan, "/usr/local/share/primuscomm/plans/"));
    if (build->recipe->hooks.count)
        pb_write(self,
                 "COPY --from=" PB_OWN_IMAGE " " PB_OWN_DATA "/primusbuild-node " PB_NODE_PROGRAM
                 "\n"
                 "COPY --from=" PB_OWN_IMAGE " " PB_OWN_DATA "/NOTICE " PB_NODE_DATA "/NOTICE\n"
                 "COPY --from=" PB_OWN_IMAGE " " PB_OWN_DATA "/support " PB_NODE_DATA "/support\n");
    PB_EACH (place, build->recipe->hooks)
        if (!place->text)
            pb_write(self,
                     "COPY --from=" PB_OWN_IMAGE " " PB_OWN_DATA "/hooks " PB_NODE_DATA "/hooks\n");
    PB_EACH (place, build->recipe->hooks)
        if (place->text)
            PB_TRY(pb_writing_copy(self, "", *place, PB_NODE_DATA "/hooks/"));
    return 0;
}

static int write_setting(const pb_writing *self, const char *instruction, const char *name,
                         const char *value)
{
    const char *quoted = pb_writing_value(self, value);
    const char *key =
        !name || pb_only(name, PB_ALNUM "._-") ? name ?: "" : pb_writing_value(self, name);
    if (!quoted || !key)
        return -1;
    pb_write(self, "%s %s%s%s\n", instruction, key, name ? "=" : "", quoted);
    return 0;
}

static int write_settings(const pb_writing *self)
{
    PB_AUTO_JSON json_t *settings = NULL;
    PB_TRY(pb_config_settings(self->build, &settings));
    PB_AUTO(pb_strings) env = pb_json_to_strings(json_object_get(settings, "Env"));
    PB_EACH (variable, env) {
        char *value = strchr(*variable, '=');
        *value = '\0';
        PB_TRY(write_setting(self, "ENV", *variable, value + 1));
    }
    const char *key;
    json_t *label;
    json_object_foreach (json_object_get(settings, "Labels"), key, label)
        PB_TRY(write_setting(self, "LABEL", key, json_string_value(label)));
    static const char *const keys[][2] = {
        {"WorkingDir", "WORKDIR"}, {"User", "USER"}, {"Entrypoint", "ENTRYPOINT"}, {"Cmd", "CMD"}};
    for (size_t i = 0; i < PB_COUNT(keys); i++) {
        const json_t *value = json_object_get(settings, keys[i][0]);
        PB_AUTO_FREE char *array = json_is_array(value) ? json_dumps(value, 0) : NULL;
        if (array)
            pb_write(self, "%s %s\n", keys[i][1], array);
        else if (value)
            PB_TRY(write_setting(self, keys[i][1], NULL, json_string_value(value)));
    }
    return 0;
}

static int write_stages(const pb_writing *self)
{
    const pb_build *build = self->build;
    const pb_recipe *recipe = build->recipe;
    PB_TRY(write_base(self));
    if (recipe->components.count) {
        pb_write(self, "\nFROM packages AS build-packages\nUSER 0:0\n");
        PB_TRY(
            pb_writing_packages(self, &recipe->build_packages, "build_packages", "build_packages"));
        pb_writing_run(
            self,
            pb_build_text(build,
                          "mkdir -p /primusbuild\ncat >/primusbuild/note-files <<\\END\n%sEND\n"
                          "cat >/primusbuild/pack-changes <<\\END\n%sEND\n",
                          note_files, pack_changes),
            NULL);
    }
    PB_EACH (step, build->components)
        PB_TRY(write_component(self, (*step)->detail));
    pb_write(self, "\nFROM packages\n");
    PB_EACH (component, recipe->components)
        PB_TRY(write_own_packages(self, *component));
    PB_EACH (component, recipe->components)
        apply_layer(self, *component);
    return write_files(self) ?: write_settings(self);
}

int pb_dockerfile_write(const pb_build_options *options, pb_buffer *text)
{
    static const pb_step_kind kind = {.release = pb_component_release};
    PB_OWNED(pb_build) *build = NULL;
    PB_TRY(pb_build_read(options, &build));
    build->base_is_unknown = true;
    PB_EACH (component, build->recipe->components)
        PB_TRY(pb_component_add_as(build, &(pb_source_set){*component}, &kind, NULL));
    const char *lock_path = build->recipe->lock_path;
    PB_AUTO_JSON json_t *lock = pb_file_exists(lock_path) ? pb_json_read(lock_path) : json_object();
    PB_AUTO(pb_buffer) stages = {0};
    if (!lock)
        return -1;
    PB_TRY(write_stages(&(pb_writing){build, &stages, json_object_get(lock, "pins")}));
    pb_buffer_printf(text, "# Written by `primusbuild dockerfile`. Its context is the recipe's "
                           "folder. It verifies no device\n"
                           "# code, and runs no checks or tests.\n");
    if (strstr(stages.data, "--from=" PB_OWN_IMAGE " "))
        pb_buffer_printf(
            text,
            "ARG PRIMUSBUILD_IMAGE=localhost/primusbuild\nFROM $PRIMUSBUILD_IMAGE AS " PB_OWN_IMAGE
            "\n\n");
    pb_buffer_printf(text, "%s", stages.data);
    return 0;
}
