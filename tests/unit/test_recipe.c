#include "testing.h"

#include "recipe/template.h"

static int load(pb_pool *pool, const char *components, const pb_recipe **recipe)
{
    PB_AUTO_FREE char *text = pb_format("recipe: 1\nbase: scratch\ncomponents:\n%s", components);
    PB_TRY(pb_file_put(".", "app.yaml", text));
    return pb_recipe_load(pool, "app.yaml", "/shipped", &(pb_strings){0}, NULL, recipe);
}

enum { NODES = 12 };

static size_t number_of(const pb_component *component)
{
    return strtoul(component->name.text + 1, NULL, 10);
}

/* Writes a graph in which a node needs only lower ones, in reverse. Fills in all that each
 * reaches, as bits. */
static char *random_graph(uint64_t *seed, unsigned reached[NODES])
{
    char *text = pb_copy("");
    for (size_t node = 0; node < NODES; node++) {
        PB_AUTO(pb_buffer) needs = {0};
        reached[node] = 0;
        for (size_t lower = 0; lower < node; lower++)
            if (next_random(seed) % 5 == 0) {
                pb_buffer_printf(&needs, "c%zu,", lower);
                reached[node] |= 1U << lower | reached[lower];
            }
        PB_AUTO_FREE char *rest = text;
        text = pb_format("  c%zu: {run: x, needs: [%s]}\n%s", node, pb_buffer_text(&needs), rest);
    }
    return text;
}

TEST(a_component_comes_after_all_that_it_needs)
{
    uint64_t seed = 3;
    for (int round = 0; round < 100; round++) {
        PB_OWNED(pb_pool) *pool = pb_pool_new();
        unsigned reached[NODES], placed = 0;
        PB_AUTO_FREE char *text = random_graph(&seed, reached);
        const pb_recipe *recipe;
        assert_ok(load(pool, text, &recipe));
        PB_EACH (component, recipe->components) {
            unsigned needs = 0;
            PB_EACH (need, (*component)->needs)
                needs |= 1U << number_of(*need);
            assert_int_equal(needs, reached[number_of(*component)]);
            assert_int_equal(needs & ~placed, 0);
            placed |= 1U << number_of(*component);
        }
        assert_int_equal(placed, (1U << NODES) - 1);
    }
}

TEST(a_cycle_is_printed_without_the_way_to_it)
{
    PB_OWNED(pb_pool) *pool = pb_pool_new();
    const pb_recipe *recipe;
    const char *text = "  a: {run: x, needs: b}\n  b: {run: x, needs: c}\n  c: {run: x, after: b}";
    assert_fails(load(pool, text, &recipe), "cycle: b -> c -> b;");
}

static char *expanded(const char *text)
{
    pb_setting vars[] = {{"WORDS", {"it's two"}}, {"TRICK", {"${{ WORDS }}"}}};
    char *result = NULL;
    pb_template_expand(
        &(pb_template_scope){&(pb_recipe){.prefix = "/usr/local", .vars = {vars, PB_COUNT(vars)}}},
        (pb_text){text, {"app.yaml"}}, &result);
    return result ?: pb_copy(pb_error_message());
}

TEST(a_template_leaves_the_shell_and_values_alone)
{
    assert_made(expanded("${X} $Y ${{prefix}}/bin"), "${X} $Y /usr/local/bin");
    assert_made(expanded("${{ WORDS | quote }}"), "'it'\\''s two'");
    assert_made(expanded("${{ TRICK }}"), "${{ WORDS }}");
    assert_made(expanded("${{ '${{' }}"), "${{");
    assert_made(expanded("${{ WORD }}"), "unknown variable \"WORD\"; did you mean WORDS?");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_component_comes_after_all_that_it_needs),
        IN_FOLDER(a_cycle_is_printed_without_the_way_to_it),
        cmocka_unit_test(a_template_leaves_the_shell_and_values_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
