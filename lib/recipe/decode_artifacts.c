/* The keys `artifacts` and `uses` of a component. */
#include "recipe/decode.h"

enum { LONGEST_NAME = 64 };

int pb_decode_artifacts(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    pb_artifacts *artifacts = field;
    if (node->kind != PB_YAML_MAP)
        return pb_fail_at(node->at, "artifacts is a map of names and patterns, as in "
                                    "{wheels: dist/*.whl}");
    PB_EACH (member, node->members) {
        pb_artifact artifact = {{member->key->text, member->key->at}};
        if (!pb_only(artifact.name.text, PB_ALNUM "_-") ||
            strlen(artifact.name.text) > LONGEST_NAME)
            return pb_fail_at(artifact.name.at,
                              "an artifact's name is up to %d letters, digits, \"_\" and \"-\"",
                              LONGEST_NAME);
        if (member->value->kind != PB_YAML_NULL)
            PB_TRY(pb_decode_templates(recipe, member->value, &artifact.patterns));
        if (!artifact.patterns.count)
            return pb_fail_at(artifact.name.at, "%s has no pattern; give it one such as dist/*",
                              artifact.name.text);
        PB_PUSH(*artifacts, artifact);
    }
    return 0;
}

/* A component's name may hold dots, and an artifact's may not. */
int pb_decode_uses(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    pb_uses *uses = field;
    pb_texts *words = PB_POOL_NEW(recipe->pool, pb_texts);
    PB_TRY(pb_decode_words(recipe, node, words));
    PB_POOL_LIST(recipe->pool, *uses, words->count);
    PB_EACH (word, *words) {
        const char *dot = strrchr(word->text, '.');
        if (!dot || dot == word->text || !dot[1])
            return pb_fail_at(word->at, "\"%s\" names no artifact; write COMPONENT.NAME",
                              word->text);
        for (const pb_text *earlier = words->items; earlier < word; earlier++)
            if (pb_equal(earlier->text, word->text))
                return pb_fail_at(word->at, "%s is used twice; remove one", word->text);
        const char *producer = pb_pool_own(recipe->pool, pb_copy_n(word->text, dot - word->text));
        uses->items[word - words->items] = (pb_use){{producer, word->at}, dot + 1};
    }
    return 0;
}

void pb_artifacts_complete(pb_component *component)
{
    bool has_wheels = false;
    PB_EACH (artifact, component->artifacts)
        has_wheels |= pb_equal(artifact->name.text, PB_WHEELS);
    if (component->system == PB_PYTHON && !has_wheels)
        PB_PUSH(component->artifacts, (pb_artifact){{PB_WHEELS, component->name.at}});
}
