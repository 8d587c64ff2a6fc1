/* Writes a stage for each component. The stage packs its changes, and later stages unpack them. */
#include "dockerfile/write_sources.h"

#include "build/component/build_script.h"

#include <ctype.h>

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

void pb_writing_apply_layer(const pb_writing *self, const pb_component *component)
{
    pb_write(self,
             "RUN --mount=type=bind,from=%s,source=/primusbuild/layer,target=/tmp \\\n"
             "    while IFS= read -r path; do rm -rf \"$path\"; done </tmp/removed && \\\n"
             "    for part in /tmp/*.tar; do tar -xpf $part -C / || exit; done && \\\n"
             "    if command -v ldconfig >/dev/null; then ldconfig; fi\n",
             stage_of(self, component));
}

static void add_build_system(const pb_writing *self, const pb_component_step *step,
                             pb_buffer *script)
{
    const char *objects =
        pb_build_text(self->build, "/primusbuild/build/%s.build", step->component->name.text);
    pb_buffer_printf(script, "set --");
    PB_EACH (option, step->options)
        pb_buffer_printf(script, " %s", WORD(*option));
    pb_buffer_printf(script, "\n");
    pb_build_script_write(step->component->system,
                          (pb_build_dirs){WORD(self->build->recipe->prefix), WORD(objects)},
                          script);
}

static void add_removal(const pb_writing *self, pb_buffer *script, const char *command,
                        const pb_texts *names)
{
    PB_EACH (name, *names)
        pb_buffer_printf(script, "%s -- %s\n", command, WORD(name->text));
}

void pb_writing_environment(const pb_writing *self, const pb_component_step *step,
                            pb_buffer *script)
{
    pb_buffer_printf(script, "export JOBS=$(nproc) MAX_JOBS=$(nproc)\n");
    PB_EACH (variable, step->env)
        pb_buffer_printf(script, "export %.*s=%s\n", (int)strcspn(*variable, "="), *variable,
                         WORD(strchr(*variable, '=') + 1));
    if (pb_env_get(&step->env, "CUDAARCHS"))
        pb_buffer_printf(script, "%s", use_cuda_wheels);
}

static void write_commands(const pb_writing *self, const pb_component_step *step, const char *root)
{
    const pb_component *component = step->component;
    const char *dir =
        WORD(pb_pool_own(self->build->pool, pb_path_join(root, component->subdir.text ?: "")));
    PB_AUTO(pb_buffer) script = {0};
    pb_writing_environment(self, step, &script);
    add_removal(self, &script, "python3 -m pip uninstall --yes", &component->remove.pip);
    add_removal(self, &script, "dpkg --purge --force-depends", &component->remove.apt);
    pb_writing_versions(self, component, root, &script);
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

int pb_writing_own_packages(const pb_writing *self, const pb_component *component)
{
    const char *name = component->name.text;
    return pb_writing_packages(self, &component->packages, name,
                               pb_build_text(self->build, "%s:packages", name));
}

int pb_writing_component(const pb_writing *self, const pb_component_step *step)
{
    const pb_component *component = step->component;
    const char *name = component->name.text, *stage = stage_of(self, component);
    const char *root =
        component->keep_at.text ?: pb_build_text(self->build, "/primusbuild/build/%s", name);
    if (!pb_is_posix_shell(&step->script.shell))
        return pb_fail_at(component->name.at,
                          "only a POSIX shell's commands can be written in a Dockerfile");
    if (component->sources.count)
        PB_TRY(pb_writing_sources(self, step, stage));
    pb_write(self, "\nFROM build-packages AS %s\n", stage);
    PB_EACH (need, component->needs)
        PB_TRY(pb_writing_own_packages(self, *need));
    PB_TRY(pb_writing_own_packages(self, component));
    PB_TRY(pb_writing_packages(self, &component->build_packages, name,
                               pb_build_text(self->build, "%s:build_packages", name)));
    PB_EACH (need, component->needs)
        pb_writing_apply_layer(self, *need);
    pb_write(self, "RUN sh -e /primusbuild/note-files\n");
    if (component->sources.count) {
        pb_write(self, "COPY --from=%s-source ", stage);
        pb_writing_array(self, PB_ARGV("/source", root));
    }
    write_commands(self, step, root);
    if (component->owner.keeps)
        pb_write(self, "RUN sed /chown/d /primusbuild/pack-changes | sh -e\n");
    else
        pb_write(self, "RUN owner=%u:%u sh -e /primusbuild/pack-changes\n", component->owner.uid,
                 component->owner.gid);
    return 0;
}

void pb_writing_helpers(const pb_writing *self)
{
    pb_writing_run(
        self,
        pb_build_text(self->build,
                      "mkdir -p /primusbuild\ncat >/primusbuild/note-files <<\\END\n%sEND\n"
                      "cat >/primusbuild/pack-changes <<\\END\n%sEND\n",
                      note_files, pack_changes),
        NULL);
}
