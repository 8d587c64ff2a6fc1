#include "build/schedule/input_labels.h"

/* An input's subject, such as a variable's name, follows its label. The first release hashed the
 * labels, so they cannot be reworded. A name that is not here is its own label. */
static const struct {
    const char *name, *label;
} labels[] = {
    {"artifact", "the artifact"},
    {"artifact_patterns", "the artifact "},
    {"base_time", "the base's time"},
    {"below", "the list of layers below"},
    {"build_record", "the build record"},
    {"build_system", "the build system"},
    {"clamped", "whether times are clamped"},
    {"command", "the command"},
    {"commands", "the list of commands"},
    {"component_key", "the component's build"},
    {"component_order", "the order of components"},
    {"content", "the content of its files"},
    {"destination", "the destination"},
    {"dir", "the working folder"},
    {"draft", "its draft"},
    {"env", "the variable "},
    {"epoch", "SOURCE_DATE_EPOCH"},
    {"format", "the key format"},
    {"gpus", "the list of GPUs"},
    {"id_mode", "the id mode"},
    {"ignore", ""},
    {"junit", "the JUnit file "},
    {"layer", "the layer "},
    {"looks", "whether it looks at the base"},
    {"mode", "the mode"},
    {"name", "its name"},
    {"only_source", "the source"},
    {"optional_library", "the optional library "},
    {"options", "the list of options"},
    {"owner", "the owner"},
    {"package", "the package "},
    {"pip_no_deps", "pip_no_deps of "},
    {"post", "the post script"},
    {"pre", "the pre script"},
    {"prune", "the pruning of device code"},
    {"purpose", "its purpose"},
    {"rebuild_plan", "the way to build it"},
    {"run", "the run script"},
    {"secret", "the secret "},
    {"shell", "the shell"},
    {"sources", "the list of sources"},
    {"stage_time", "the stage's time"},
    {"survey", "the survey of the GPU stack"},
    {"user", "the user"},
    {"wheel_layers", "the form of its layers"},
};

json_t *pb_inputs_labelled(const json_t *inputs)
{
    json_t *result = json_object(), *value;
    const char *name;
    json_object_foreach ((json_t *)inputs, name, value) {
        PB_AUTO_FREE char *label = NULL;
        for (size_t i = 0; i < PB_COUNT(labels) && !label; i++) {
            const char *rest = pb_after(name, labels[i].name);
            if (rest && (!*rest || *rest == ' '))
                label = pb_format("%s%s", labels[i].label, rest + (*rest == ' '));
        }
        json_object_set(result, label ?: name, value);
    }
    return result;
}
